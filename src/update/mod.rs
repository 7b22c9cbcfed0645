//! The commands that stand around an update: `pre-stop`, `post-start` and `reset`.

mod baseline;
mod canary;
mod changes;
mod cordon;
mod drain;
mod event;
mod hand_back;
mod optional_read;
pub mod options;
mod own_node;
mod patch;
pub mod post_start;
pub mod pre_stop;
mod probes;
mod reset;
mod turn;

mod writes;
