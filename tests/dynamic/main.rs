//! The exact samplers, and draws kept current under edits.

#[path = "../common/mod.rs"]
mod common;
mod static_draws;
