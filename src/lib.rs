//! Sampling and counting in discrete graphical models, with a stated guarantee on every answer.

pub mod anneal;
pub mod auto;
pub mod cftp;
pub mod chains;
pub mod diagnostics;
pub mod dynamic;
pub mod exact;
pub mod glauber;
pub mod hashing;
pub mod io;
pub mod jvv;
pub mod local_metropolis;
pub mod model;
pub mod rejection;
pub mod search;
pub mod variational;
pub mod wish;

mod cache;
mod cells;
mod control;
mod eliminate;
mod error;
mod estimator;
mod independent;
mod marginals;
mod network;
mod sampler;
mod sat;
mod seed;
mod sink;
mod sweep;

pub use control::{Cancel, Control, Progress, Run, Stop};
pub use error::{Error, Result};
pub use estimator::{Estimator, Guarantee, Interval, LnZ};
pub use marginals::Marginals;
pub use model::{Model, State};
pub use sampler::{Law, Method, Sampler};
pub use seed::Seed;
pub use sink::{Batch, Draws, Sink};
