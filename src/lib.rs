//! node-gate stops a rolling update at the first bad Kubernetes node.
//!
//! The interface is the command line: its flags, exit codes and JSON fields.
//! This library exports only the program's entry point, and its grammar for the man pages.

mod api;
mod blocking;
mod cli;
mod connect;
mod decode;
mod deregister;
mod engine;
mod fault;
mod fleet;
mod health;
mod hook;
mod host;
#[cfg(test)]
mod layers;
mod liveness;
mod manifests;
#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
mod state;
#[cfg(test)]
mod testing;
mod text;
mod update;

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
    let outcome = cli::parse(std::env::args_os().collect()).and_then(|command| command.run(began));
    ExitCode::from(outcome.unwrap_or_else(|cause| {
        let _ = writeln!(std::io::stderr(), "error: {}", text::clean(&cause));
        EXIT_USAGE
    }))
}

/// The command line's grammar, from which the man pages and shell completions are made.
pub fn grammar() -> clap::Command {
    <cli::Cli as clap::CommandFactory>::command()
}
