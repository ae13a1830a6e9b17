//! The C reader, against compiled code and against what its inputs' comments expect.

mod input;
mod native;
mod options;
mod outcomes;
mod profiles;
mod support;
