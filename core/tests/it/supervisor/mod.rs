//! Stories about peers and their supervisor. Times are seconds since the story began.

mod absence;
mod back_pressure;
mod busy;
mod deadline;
mod declared_wait;
mod drain;
mod idle;
mod ids;
mod inspection;
mod ladder;
mod last_look;
mod leftovers;
mod notifying;
mod observe_only;
mod pause;
mod pings;
mod quiet_window;
mod result_race;
mod sampling;
mod service;
mod silence;
mod startup;
mod stream;
mod time;
mod world;
