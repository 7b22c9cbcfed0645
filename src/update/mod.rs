//! The commands that stand around an update, and the parts that they are made of.

pub mod park;
pub mod post_start;
pub mod pre_stop;
pub mod reset;

mod baseline;
mod canary;
mod drain;
mod lifecycle;
mod shared_options;
mod surge;
mod survey;
mod turn;
mod workloads;
