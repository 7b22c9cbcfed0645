//! The command line's grammar. It needs only clap, so the man page and completions are generated from it.

use clap::{Args, Parser, Subcommand};
use std::path::PathBuf;

const EXIT_CODES: &str = "\
Exit codes:
  0      passed, bypassed, or --warn-only
  1      seen, and not passed by the deadline
  2      wrong usage, or input to check that cannot be read
  3      could not see at the deadline: no kubeconfig, no API, 401, 403
  128+n  stopped by signal n";

/// Stops a rolling update at the first bad Kubernetes node
#[derive(Parser)]
#[command(name = "node-gate", version, args_override_self = true, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Wait until this node is healthy and stays so
    Wait(Wait),
    /// Judge saved Nodes by the same rules, with no cluster
    Check(Check),
    /// Wait until the cluster can spare this node
    CanStop(CanStop),
    /// Wait until enough nodes, and the control plane, are healthy
    Cluster(Cluster),
    /// Delete this stopped node's Node object
    Deregister(Deregister),
}

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub node: Node,
    #[command(flatten)]
    pub steady: Steady,
    /// Proof that the kubelet is alive: its process here, its Lease, or none
    #[arg(long, value_parser = ["local", "lease", "none"], default_value = "local")]
    pub proof: String,
    /// This node's system-node-critical and system-cluster-critical pods must be Ready
    #[arg(long)]
    pub critical_pods: bool,
    /// A pod on this node must match, and all that match must be Ready (repeats)
    #[arg(long, value_name = "SELECTOR")]
    pub pods: Vec<String>,
    /// The kubelet must be this version: 1.34, v1.34.3 or v1.34.3+k3s1
    #[arg(long, value_name = "VERSION")]
    pub kubelet_version: Option<String>,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct Check {
    /// Nodes as JSON or YAML; - or no file is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct CanStop {
    #[command(flatten)]
    pub node: Node,
    /// How many nodes may be unavailable, this one included
    #[arg(long, value_name = "N|P%", default_value = "1")]
    pub max_unavailable: String,
    /// The nodes that share the budget [default: all]
    #[arg(long)]
    pub selector: Option<String>,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct Cluster {
    /// The nodes to judge [default: all]
    #[arg(long)]
    pub selector: Option<String>,
    /// How many must be healthy [default: all that have ever reported]
    #[arg(long, value_name = "N|P%")]
    pub min_ready: Option<String>,
    #[command(flatten)]
    pub steady: Steady,
    /// The scheduler's and the controller manager's Leases must be seen to renew
    #[arg(long)]
    pub leaders: bool,
    /// Proof that each kubelet is alive: its Lease, or none
    #[arg(long, value_parser = ["lease", "none"], default_value = "lease")]
    pub proof: String,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct Deregister {
    #[command(flatten)]
    pub node: Node,
    /// Proof that the kubelet is gone: no process here, or a Lease that has run out
    #[arg(long, value_parser = ["local", "lease"], default_value = "local")]
    pub proof: String,
    /// Do all but delete
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Args)]
pub struct Node {
    /// The Node's name [default: NODE_NAME, the name in the kubelet's credential, or the host name]
    #[arg(long = "node", value_name = "NAME")]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Steady {
    /// How long health must hold [default: 15s, or half the timeout if that is less]
    #[arg(long, value_name = "DURATION")]
    pub stable_for: Option<String>,
    /// The API server's /readyz must be ok
    #[arg(long)]
    pub api_ready: bool,
}

#[derive(Args)]
pub struct Live {
    /// Hard limit on the whole process: 90s, 5m, or bare seconds
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    pub timeout: String,
    /// The kubeconfig [default: KUBECONFIG; for wait, the kubelet's own; ~/.kube/config; in-cluster]
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The API server to ask, in place of the kubeconfig's
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// Exit 0 as soon as this file exists
    #[arg(long, value_name = "PATH")]
    pub bypass_file: Option<PathBuf>,
    /// Report as usual, but exit 0 in place of 1 or 3
    #[arg(long)]
    pub warn_only: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Output {
    /// The verdict's format
    #[arg(short, long, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text")]
    pub output: String,
    /// Print no progress
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Health rules")]
pub struct Rules {
    /// Conditions that must be True where present (repeats)
    #[arg(long, value_name = "GLOB")]
    pub positive: Vec<String>,
    /// Conditions that never block; never covers Ready (repeats)
    #[arg(long, value_name = "GLOB")]
    pub ignore: Vec<String>,
    /// A condition that must be present, with its healthy status or the one given (repeats)
    #[arg(long, value_name = "TYPE[=STATUS]")]
    pub require: Vec<String>,
    /// Use no built-in condition types: Ready must be True and all else False
    #[arg(long)]
    pub strict: bool,
    /// Taint keys that never block (repeats)
    #[arg(long, value_name = "GLOB")]
    pub ignore_taint: Vec<String>,
    /// Taint keys that block, besides the known start-up taints (repeats)
    #[arg(long, value_name = "GLOB")]
    pub block_taint: Vec<String>,
    /// A cordon blocks
    #[arg(long)]
    pub require_schedulable: bool,
}
