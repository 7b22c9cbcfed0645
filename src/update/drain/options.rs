//! The flags of the drain.

use crate::api::Selector;
use crate::engine::options::parse_duration;
use clap::Args;
use std::time::Duration;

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
    /// Also evict pods that have an emptyDir on disk, whose data is then lost for good
    #[arg(long, requires = "drain")]
    pub delete_emptydir_data: bool,
    /// Evict Jobs and other pods that run to completion, in place of waiting for them
    #[arg(long, requires = "drain")]
    pub evict_jobs: bool,
    /// Evict only the pods that match
    #[arg(long, value_name = "SELECTOR", requires = "drain")]
    pub drain_selector: Option<Selector>,
    /// How long each pod gets to end [default: its own]
    #[arg(long, value_name = "DURATION", requires = "drain", value_parser = parse_duration)]
    pub grace_period: Option<Duration>,
}
