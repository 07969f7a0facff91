//! Formulas: exact search, hashing, and the search for a feasible state.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "cli")]
mod command;
mod exact;
mod feasible;
mod formulas;
mod hashing;
