//! The flags of `post-start`.

use crate::health::options::Wait;
use crate::update::baseline::AcceptedLosses;
use crate::update::shared_options::SharedOptions;
use clap::Args;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub accepted: AcceptedLosses,
    /// A cordon that is new since pre-stop, and is not ours, blocks
    #[arg(long)]
    pub expect_uncordon: bool,
    /// Lift our cordon once the node reads healthy, for operators that do nothing on a cordoned node
    #[arg(long)]
    pub uncordon_early: bool,
    /// For a timer that runs this again: do not halt a node that has neither a record nor a halt, as after a reset
    #[arg(long)]
    pub recheck: bool,
    #[command(flatten)]
    pub shared: SharedOptions,
    #[command(flatten)]
    pub wait: Wait,
}
