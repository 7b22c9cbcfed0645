//! node-gate stops a rolling update at the first bad Kubernetes node.
//!
//! The interface is the command line: its flags, exit codes and JSON fields.
//! This library exports only the program's entry point.

mod action;
mod blocking;
mod check;
mod cli;
mod cluster;
mod command;
mod connect;
mod decode;
mod evidence;
mod fault;
mod finding;
mod gate;
mod host;
mod journal;
mod object;
mod options;
mod record;
mod report;
mod run;
mod saved;
mod stage;
#[cfg(test)]
mod testing;
mod text;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

/// Wrong usage, or input to `check` that cannot be read.
const EXIT_USAGE: u8 = 2;

/// Runs node-gate on this process's arguments.
///
/// It takes over the process: it handles signals, and exits by itself if it would outlive `--timeout`.
pub fn main() -> ExitCode {
    let began = Instant::now();
    let outcome = cli::parse().and_then(|command| command::run(&command, began));
    ExitCode::from(outcome.unwrap_or_else(|cause| {
        let _ = writeln!(std::io::stderr(), "error: {}", text::clean(&cause));
        EXIT_USAGE
    }))
}
