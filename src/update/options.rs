//! The options of the commands that stand around an update.

use crate::api::Selector;
use crate::engine::options::parse_duration;
use crate::engine::options::{Live, ThisNode};
use crate::fleet::options::CanStop;
use crate::health::options::Wait;
use crate::health::rules::Glob;
use clap::{Arg, Args};
use std::path::PathBuf;
use std::time::Duration;

const TURN: &str = "Turn";

/// `can-stop`'s own flags mean nothing without a turn.
fn for_a_turn(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "max_unavailable" | "selector" | "voters" => flag.requires("take_turn").help_heading(TURN),
        "proof" => flag.help_heading(TURN),
        _ => flag,
    }
}

#[derive(Args)]
#[command(mut_args = for_a_turn)]
pub struct PreStop {
    /// The node goes for good: record nothing to compare with, and drop what is recorded
    #[arg(long, conflicts_with = "take_turn")]
    pub leaving: bool,
    /// First wait until the cluster can spare this node, safely even if others ask at once
    #[arg(long, help_heading = TURN)]
    pub take_turn: bool,
    /// The kubeconfig for reading other nodes [default: the main one]
    #[arg(long, value_name = "PATH", requires = "take_turn", help_heading = TURN)]
    pub peers_kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    pub can_stop: CanStop,
    #[command(flatten)]
    pub drain: Drain,
}

#[derive(Args)]
#[group(id = "draining")]
#[command(next_help_heading = "Drain")]
pub struct Drain {
    /// Cordon this node, evict its pods, and wait until they and their volumes are gone
    #[arg(long = "drain", id = "drain")]
    pub is_wanted: bool,
    /// Also evict pods that have no controller, which are then lost for good
    #[arg(long, requires = "drain")]
    pub evict_unmanaged: bool,
    /// Evict only the pods that match
    #[arg(long, value_name = "SELECTOR", requires = "drain")]
    pub drain_selector: Option<Selector>,
    /// How long each pod gets to end [default: its own]
    #[arg(long, value_name = "DURATION", requires = "drain", value_parser = parse_duration)]
    pub grace_period: Option<Duration>,
}

#[derive(Args)]
pub struct PostStart {
    /// Losses that are only a note, by the name that the report gives them (repeats)
    #[arg(long, value_name = "GLOB")]
    pub accept_loss: Vec<Glob>,
    /// A cordon that is new since pre-stop, and is not ours, blocks
    #[arg(long)]
    pub expect_uncordon: bool,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub struct Reset {
    #[command(flatten)]
    pub this: ThisNode,
    #[command(flatten)]
    pub live: Live,
}
