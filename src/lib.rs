//! bimap verifies concurrent C against its requirements document.
//!
//! `docs/architecture.md` maps these modules. Each depends only on those that come after it there.

pub mod analysis;
pub mod c;
pub mod cancel;
pub mod cli;
pub mod config;
pub mod csp;
pub mod down;
pub mod engine;
pub mod error;
pub mod evidence;
pub mod extract;
pub mod files;
pub mod integrate;
pub mod limits;
pub mod model;
pub mod process;
pub mod replay;
pub mod report;
pub mod requirements;
pub mod search;
mod source;
pub mod spec;
pub mod templates;
pub mod up;
