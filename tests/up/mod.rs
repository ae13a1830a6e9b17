//! The exported models, read back by `bimap check`, by SPIN, and by a reader of CSPM that stands in for FDR.

mod adapters;
pub mod agreement;
mod arithmetic;
mod cspm;
mod files;
mod generated;
mod models;
mod pointers;
mod reading;
mod spin;
mod support;
