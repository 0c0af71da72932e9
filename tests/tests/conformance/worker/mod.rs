//! The worker's side.

mod pairs;
mod python;
mod supervisor_loss;
