//! The core's behaviour, on virtual time.

mod health;
