//! What a command has to provide.

use super::report::Report;
use super::{Blocked, Context, Finding, Setup};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

pub trait Command {
    fn setup(&self) -> Setup;

    /// Returns what the summary says of the node: "is healthy".
    async fn steps(&self, cx: &Context) -> Result<String, Blocked>;

    /// What blocks a run whose node has passed, and whose write of that is not confirmed.
    fn unconfirmed_pass(&self) -> Option<Finding> {
        None
    }

    /// Runs however the steps ended. It cannot change the verdict, and what it writes goes into the report.
    async fn clean_up(&self, _cx: &Context, _ending: &Ending, _summary: &str) {}
}

/// A [`Command`] of any type, so that the engine is in the binary once.
pub trait AnyCommand {
    fn setup(&self) -> Setup;
    fn steps<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<String, Blocked>>;
    fn unconfirmed_pass(&self) -> Option<Finding>;
    fn clean_up<'a>(&'a self, cx: &'a Context, ending: &'a Ending, summary: &'a str) -> LocalBoxFuture<'a, ()>;
}

impl<C: Command> AnyCommand for C {
    fn setup(&self) -> Setup {
        Command::setup(self)
    }

    fn steps<'a>(&'a self, cx: &'a Context) -> LocalBoxFuture<'a, Result<String, Blocked>> {
        Command::steps(self, cx).boxed_local()
    }

    fn unconfirmed_pass(&self) -> Option<Finding> {
        Command::unconfirmed_pass(self)
    }

    fn clean_up<'a>(&'a self, cx: &'a Context, ending: &'a Ending, summary: &'a str) -> LocalBoxFuture<'a, ()> {
        Command::clean_up(self, cx, ending, summary).boxed_local()
    }
}

pub enum Ending {
    Passed(String),
    /// At the deadline, or earlier where waiting could not help.
    Failed,
    Bypassed(String),
    Signal(u8),
}

impl Ending {
    pub(super) fn exit_code(&self, report: &Report, warn_only: bool) -> u8 {
        match self {
            Self::Signal(signal) => 128 + signal,
            _ => report.verdict.exit_code(warn_only),
        }
    }
}
