//! The tests are one program, so that they link once and keep every core busy.

mod arrays;
mod browser;
mod c_reader;
mod certificates;
mod check;
mod cli;
mod common;
mod differential;
mod documents;
mod down;
mod down_goals;
mod engines;
mod explain;
mod fuzz;
mod hardship;
mod interrupts;
mod manual;
mod native;
mod project;
mod proofs;
mod reports;
mod requirements;
mod signals;
mod spec;
mod up;
mod verdicts;
