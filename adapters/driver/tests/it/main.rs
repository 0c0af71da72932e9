//! The driver's behaviour, with no runtime.

mod health;
mod journal;
mod layers;
