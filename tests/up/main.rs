//! The exported models, read back and checked here, since PAT and FDR cannot be run.

mod adapters;
mod arithmetic;
mod files;
mod models;
mod pointers;
mod reader;
mod spin;
mod support;
