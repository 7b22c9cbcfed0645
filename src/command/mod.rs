//! One file a command: its steps, in order.

mod can_stop;
mod check;
mod cluster;
mod deregister;
mod post_start;
mod pre_stop;
mod reset;
mod wait;

use crate::options::Command;
use crate::run::supervise;
use std::time::Instant;

/// The exit code, or why the input cannot be read.
pub fn run(command: &Command, began: Instant) -> Result<u8, String> {
    Ok(match command {
        Command::PreStop(options) => supervise(&pre_stop::PreStop::new(options), began),
        Command::PostStart(options) => supervise(&post_start::PostStart::new(options), began),
        Command::Reset(options) => supervise(options, began),
        Command::Wait(options) => supervise(options, began),
        Command::Check(options) => check::run(options, began)?,
        Command::CanStop(options) => supervise(options, began),
        Command::Cluster(options) => supervise(options, began),
        Command::Deregister(options) => supervise(options, began),
    })
}

/// What the summary says of a node or cluster that has held.
fn healthy_for(hold: std::time::Duration) -> String {
    if hold.is_zero() {
        "is healthy".into()
    } else {
        format!("is healthy and stayed so for {}", crate::text::span(hold))
    }
}
