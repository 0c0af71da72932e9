//! A model provider that misbehaves on cue: its scenes, and a loopback server that plays them.

mod dialects;
mod scenes;
mod server;

pub use dialects::dialect_scenes;
pub use scenes::{BUSY_LIMIT, Catalogue, PROGRESS_TIMEOUT, Scene, scene, scenes};
pub use server::{Provider, TICK, play_each};
