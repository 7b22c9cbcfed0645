//! Runs a real command, from its arguments to its exit code, on one of the model's machines.

use super::scenario::{NodeNumber, node_name};
use super::world::{Time, with_world};
use crate::engine::options::Format;
use crate::{cli, engine};
use std::time::Duration;

/// Its place in the ledger.
pub type ProcessId = usize;

tokio::task_local! {
    static CURRENT: ProcessId;
}

pub fn current() -> Option<ProcessId> {
    CURRENT.try_get().ok()
}

/// What ends a process from outside, and how long after its start.
#[derive(Clone, Copy, Debug)]
pub enum Interruption {
    Kill(Time),
    Signal(Time),
}

pub const KILLED: u8 = 137;

pub struct Exit {
    pub code: u8,
    /// The report, as it is printed.
    pub output: String,
    pub took: Time,
}

pub async fn sleep(time: Time) {
    tokio::time::sleep(Duration::from_millis(time)).await;
}

async fn after(time: Option<Time>) {
    match time {
        Some(time) => sleep(time).await,
        None => std::future::pending().await,
    }
}

pub async fn run(node: NodeNumber, command_line: &str) -> Exit {
    run_until(node, command_line, None).await
}

pub async fn run_until(node: NodeNumber, command_line: &str, interruption: Option<Interruption>) -> Exit {
    let mut arguments = format!("node-gate {command_line}");
    if !["status", "cluster"].iter().any(|it| command_line.starts_with(it)) && !command_line.contains("--node ") {
        arguments += &format!(" --node {}", node_name(node));
    }
    let options = cli::parse(arguments.split_whitespace().map(Into::into).collect()).unwrap();
    let (kill, signal) = match interruption {
        Some(Interruption::Kill(time)) => (Some(time), None),
        Some(Interruption::Signal(time)) => (None, Some(time)),
        None => (None, None),
    };
    let (id, began) = with_world(|world| (world.note_start(node, command_line), world.now));
    let process = CURRENT.scope(id, async {
        let terminated = async {
            after(signal).await;
            15
        };
        let (code, report) = engine::run_in_test(&*options.for_a_cluster().unwrap(), terminated).await;
        (code, report.render(Format::Text))
    });
    let (code, output) = tokio::select! {
        biased;
        () = after(kill) => (KILLED, String::new()),
        ending = Box::pin(process) => ending,
    };
    with_world(|world| {
        world.note_exit(id, code, &output);
        Exit {
            code,
            output,
            took: world.now - began,
        }
    })
}
