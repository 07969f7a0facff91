//! Certified marginals, and the reductions between counting and sampling.

#[path = "../common/mod.rs"]
mod common;

mod bounds;
mod counting;
mod draws;
mod limits;
mod local;
mod models;
mod regime;
mod traps;
