//! The flags of `post-start`.

use crate::health::options::Wait;
use crate::update::baseline::AcceptedLosses;
use crate::update::shared_options::SharedOptions;
use clap::Args;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub accepted: AcceptedLosses,
    /// Fail while the node has a cordon that something else has set since pre-stop
    #[arg(long, hide_short_help = true)]
    pub expect_uncordon: bool,
    /// Lift the drain's cordon as soon as the node is healthy, for drivers and storage that do nothing on a cordoned node
    #[arg(long, hide_short_help = true)]
    pub uncordon_early: bool,
    /// Only report on a node that has no update under way, and never halt it. For a timer that runs post-start again
    #[arg(long, hide_short_help = true)]
    pub recheck: bool,
    #[command(flatten)]
    pub shared: SharedOptions,
    #[command(flatten)]
    pub wait: Wait,
}
