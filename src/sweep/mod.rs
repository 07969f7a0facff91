//! The compiled layout and the vector kernels.

mod colouring;

pub(crate) use colouring::colour_classes;
