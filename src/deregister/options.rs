//! The flags of `deregister`.

use crate::engine::options::{Live, ThisNode};
use clap::{Args, ValueEnum};

#[derive(Args)]
pub struct Deregister {
    #[command(flatten)]
    pub this: ThisNode,
    /// Proof that the kubelet is gone: no process here and a Lease that has lapsed, or a Lease that has run out
    #[arg(long, value_enum, default_value = "local")]
    pub proof: GoneProof,
    /// Do all but delete
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum GoneProof {
    Local,
    Lease,
}
