//! The report in the forms that CI services read. They list only open problems, since a service raises an alert for
//! whatever it is given.

pub mod github;
pub mod gitlab;
pub mod junit;
pub mod sarif;

/// GitLab drops a result whose message has more than 2,048 characters, and escapes may double one.
const MAX_MESSAGE_LENGTH: usize = 1_000;
