//! The flags of `pre-stop`.

use crate::engine::Setup;
use crate::fleet::options::CanStop;
use crate::health::commands::Commands;
use crate::update::baseline::AcceptedLosses;
use crate::update::drain::{Drain, Request};
use crate::update::shared_options::SharedOptions;
use clap::{Arg, Args};
use std::time::Duration;

const TURN: &str = "Turn";

const LONGEST_DRAIN: Duration = Duration::from_secs(3600);

/// `can-stop`'s own flags mean nothing without a turn.
fn for_a_turn(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "max_unavailable" | "selector" | "voters" => flag.requires("take_turn").help_heading(TURN),
        "proof" => flag.help_heading(TURN),
        "timeout" => flag.hide_default_value(true).help(
            "Hard limit on the whole process: 90s, 5m, or bare seconds [default: 5m; with --drain, 5m without progress and 1h in all]",
        ),
        _ => flag,
    }
}

#[derive(Args)]
#[command(mut_args = for_a_turn)]
pub struct Options {
    /// Change nothing: say what would happen, and exit 1 if a real run would be refused or held now
    #[arg(long)]
    pub dry_run: bool,
    /// The node goes for good: drop its record, turn and halt, and mark it so that the others go on without it
    #[arg(long)]
    pub leaving: bool,
    /// Neither record applications nor keep them serving in a drain
    #[arg(long)]
    pub ignore_workloads: bool,
    #[command(flatten)]
    pub accepted: AcceptedLosses,
    #[command(flatten)]
    pub commands: Commands,
    /// First wait until the cluster can spare this node, safely even if others ask at once
    #[arg(long, help_heading = TURN)]
    pub take_turn: bool,
    #[command(flatten)]
    pub shared: SharedOptions,
    #[command(flatten)]
    pub can_stop: CanStop,
    #[command(flatten)]
    pub drain: Drain,
}

impl Options {
    /// For a command line with no `--timeout`. How long a drain takes is up to its pods.
    pub fn limit_a_drain_by_its_progress(&mut self) {
        let live = &mut self.can_stop.live;
        if self.drain.is_wanted {
            (live.patience, live.timeout) = (Some(live.timeout), LONGEST_DRAIN);
        }
    }
    pub(super) fn setup(&self, refusal: &'static str) -> Setup {
        Setup::new("pre-stop", refusal, &self.can_stop.live)
            .about(&self.can_stop.this)
            .with_kubelets_credential()
            .with_peers(self.shared.peers_kubeconfig.as_deref())
    }

    pub(super) fn drain_request(&self) -> Request<'_> {
        Request {
            options: &self.drain,
            accepted: &self.accepted,
            budget: self.take_turn.then_some(&self.can_stop),
            ignores_workloads: self.ignore_workloads,
            is_leaving: self.leaving,
        }
    }
}
