//! The command line's grammar, with typed values. The man pages and completions are generated from it.

mod name;
mod rules;
mod selector;
mod update;
mod url;
mod values;

pub use name::{NodeName, Origin};
pub use rules::{Glob, Rules, covers, prevails};
pub use selector::Selector;
pub use update::{Drain, PostStart, PreStop, Reset};
pub use url::{Login, Url};
pub use values::Amount;

use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;
use std::time::Duration;

pub const READY: &str = "Ready";

/// Longer than the kubelet's 10 s status cycle, so a dead runtime shows before the gate opens.
const DEFAULT_HOLD: Duration = Duration::from_secs(15);

const EXIT_CODES: &str = "\
Exit codes:
  0      passed, bypassed, or --warn-only
  1      seen, and not passed by the deadline
  2      wrong usage, or input to check that cannot be read
  3      could not see at the deadline: no kubeconfig, no API, 401, 403
  128+n  stopped by signal n";

const ABOUT: &str = "\
Stops a rolling update at the first bad Kubernetes node

Run these on the node, as root. They need no flags:
  node-gate pre-stop     before the update: records what the node has
  node-gate post-start   after it: fails unless the node is healthy and still has all that
  node-gate reset        after a failure that you accept: clears the record and the halt
  node-gate wait         at any time: fails unless the node is healthy; it writes nothing";

#[derive(Parser)]
#[command(name = "node-gate", version, args_override_self = true, after_help = EXIT_CODES)]
#[command(about = ABOUT.lines().next(), long_about = ABOUT)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Before an update: record what this node has; take a turn and drain it, if asked
    #[command(
        after_help = "Example:\n  node-gate pre-stop --take-turn --drain --peers-kubeconfig /etc/node-gate/peers"
    )]
    PreStop(PreStop),
    /// After an update: wait until this node is healthy and has what it had, then hand it back
    #[command(after_help = "Example:\n  node-gate post-start --accept-loss 'daemonset/kube-system/svclb-*'")]
    PostStart(PostStart),
    /// Hand this node back with no checks: remove its record, turn and halt, and lift our cordon
    #[command(after_help = "Example:\n  node-gate reset")]
    Reset(Reset),
    /// Wait until this node is healthy and stays so
    #[command(after_help = "Example:\n  node-gate wait --critical-pods --timeout 10m")]
    Wait(Wait),
    /// Judge saved Nodes by the same rules, with no cluster
    #[command(after_help = "Example:\n  kubectl get nodes -o json | node-gate check")]
    Check(Check),
    /// Wait until the cluster can spare this node
    #[command(after_help = "Example:\n  node-gate can-stop --max-unavailable 10%")]
    CanStop(CanStop),
    /// Wait until enough nodes, and the control plane, are healthy
    #[command(after_help = "Example:\n  node-gate cluster --min-ready 90% --api-ready")]
    Cluster(Cluster),
    /// Delete this stopped node's Node object
    #[command(after_help = "Example:\n  systemctl stop kubelet && node-gate deregister")]
    Deregister(Deregister),
}

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub this: ThisNode,
    #[command(flatten)]
    pub steady: Steady,
    /// Proof that the kubelet is alive: its process here, its Lease, or none
    #[arg(long, value_enum, default_value = "local")]
    pub proof: Proof,
    /// This node's system-node-critical and system-cluster-critical pods must be Ready
    #[arg(long)]
    pub critical_pods: bool,
    /// A pod on this node must match, and all that match must be Ready (repeats)
    #[arg(long, value_name = "SELECTOR")]
    pub pods: Vec<Selector>,
    /// The kubelet must be this version: 1.34, v1.34.3 or v1.34.3+k3s1
    #[arg(long, value_name = "VERSION", value_parser = values::version)]
    pub kubelet_version: Option<String>,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

impl Wait {
    pub fn hold(&self) -> Duration {
        self.steady.hold(self.live.timeout)
    }

    pub fn wants_pods(&self) -> bool {
        self.critical_pods || !self.pods.is_empty()
    }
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
    pub this: ThisNode,
    /// How many nodes may be unavailable, this one included
    #[arg(long, value_name = "N|P%", default_value = "1")]
    pub max_unavailable: Amount,
    /// The nodes that share the budget [default: all]
    #[arg(long)]
    pub selector: Option<Selector>,
    /// Proof that each peer's kubelet is alive: its Lease, or none
    #[arg(long, value_enum, default_value = "none")]
    pub proof: PeerProof,
    /// How many etcd voters there should be; 0 turns the quorum check off [default: as many as have a Node]
    #[arg(long, value_name = "N")]
    pub voters: Option<u16>,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct Cluster {
    /// The nodes to judge [default: all]
    #[arg(long)]
    pub selector: Option<Selector>,
    /// How many must be healthy [default: all that have ever reported]
    #[arg(long, value_name = "N|P%")]
    pub min_ready: Option<Amount>,
    #[command(flatten)]
    pub steady: Steady,
    /// The scheduler's and the controller manager's Leases must be seen to renew
    #[arg(long)]
    pub leaders: bool,
    /// Proof that each kubelet is alive: its Lease, or none
    #[arg(long, value_enum, default_value = "lease")]
    pub proof: PeerProof,
    #[command(flatten)]
    pub live: Live,
    #[command(flatten)]
    pub rules: Rules,
}

#[derive(Args)]
pub struct Deregister {
    #[command(flatten)]
    pub this: ThisNode,
    /// Proof that the kubelet is gone: no process here, or a Lease that has run out
    #[arg(long, value_enum, default_value = "local")]
    pub proof: GoneProof,
    /// Do all but delete
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Args)]
pub struct ThisNode {
    /// The Node's name [default: NODE_NAME, the name in the kubelet's credential, or the host name]
    #[arg(long, value_name = "NAME")]
    pub node: Option<NodeName>,
}

#[derive(Args)]
pub struct Steady {
    /// How long health must hold [default: 15s, or half the timeout if that is less]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub stable_for: Option<Duration>,
    /// The API server's /readyz must be ok
    #[arg(long)]
    pub api_ready: bool,
}

impl Steady {
    pub fn hold(&self, timeout: Duration) -> Duration {
        self.stable_for.unwrap_or(DEFAULT_HOLD.min(timeout / 2))
    }
}

#[derive(Args)]
pub struct Live {
    /// Hard limit on the whole process: 90s, 5m, or bare seconds
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = values::timeout)]
    pub timeout: Duration,
    #[command(flatten)]
    pub source: Source,
    /// Exit 0 as soon as this file exists
    #[arg(long, value_name = "PATH")]
    pub bypass_file: Option<PathBuf>,
    /// Report as usual, but exit 0 in place of 1 or 3
    #[arg(long)]
    pub warn_only: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args, Clone, Default)]
pub struct Source {
    /// The kubeconfig [default: KUBECONFIG; the kubelet's own, where that is enough; ~/.kube/config; in-cluster]
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The API server to ask, in place of the kubeconfig's
    #[arg(long, value_name = "URL", value_parser = values::server)]
    pub server: Option<String>,
    #[arg(skip)]
    pub may_use_kubelets: bool,
}

#[derive(Args)]
pub struct Output {
    /// The verdict's format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value = "text")]
    pub output: Format,
    /// Print no progress
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Proof {
    Local,
    Lease,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PeerProof {
    Lease,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum GoneProof {
    Local,
    Lease,
}
