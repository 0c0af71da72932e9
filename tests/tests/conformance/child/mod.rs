//! Children that are supervised.

mod absence;
mod adoption;
mod back_pressure;
mod dumps;
mod exhaustion;
mod far_ends;
mod handover;
mod notify;
mod observe_only;
mod output;
mod pause;
mod progress_sources;
mod protocol_errors;
mod results;
mod stdin;
mod verdicts;
