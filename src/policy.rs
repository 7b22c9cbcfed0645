//! What the user asked for, validated.

use crate::selector::Selector;
use crate::snapshot::NodeName;
use std::path::PathBuf;
use std::time::Duration;
use wildmatch::WildMatch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Command {
    #[default]
    Wait,
    Check,
    CanStop,
    Cluster,
    Deregister,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wait => "wait",
            Self::Check => "check",
            Self::CanStop => "can-stop",
            Self::Cluster => "cluster",
            Self::Deregister => "deregister",
        }
    }

    pub fn lists_nodes(self) -> bool {
        matches!(self, Self::CanStop | Self::Cluster)
    }
}

/// The evidence wanted, beyond the Node's status, that a kubelet is alive or gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Proof {
    #[default]
    Local,
    Lease,
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub command: Command,
    pub source: Source,
    pub node: Option<NodeName>,
    pub timeout: Duration,
    pub hold: Duration,
    pub bypass_file: Option<PathBuf>,
    pub warn_only: bool,
    pub json: bool,
    pub quiet: bool,
    pub rules: Rules,
    pub proof: Proof,
    pub api_ready: bool,
    pub critical_pods: bool,
    pub pods: Vec<Selector>,
    pub kubelet_version: Option<String>,
    pub selector: Selector,
    pub max_unavailable: Option<Amount>,
    pub min_ready: Option<Amount>,
    pub leaders: bool,
    pub dry_run: bool,
    pub files: Vec<PathBuf>,
}

impl Policy {
    pub fn wants_pods(&self) -> bool {
        self.critical_pods || !self.pods.is_empty()
    }
}

/// Where to find the cluster.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub server: Option<String>,
    pub may_use_kubelets: bool,
}

/// The user's changes to the health rules.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub positive: Globs,
    pub ignore: Globs,
    pub require: Vec<Requirement>,
    pub strict: bool,
    pub ignore_taint: Globs,
    pub block_taint: Globs,
    pub require_schedulable: bool,
}

#[derive(Clone, Debug)]
pub struct Requirement {
    pub kind: String,
    /// `None` asks for the type's healthy status.
    pub status: Option<&'static str>,
}

/// Patterns with `*` and `?`, matched without regard to case.
#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new_case_insensitive(pattern.as_ref().trim())).collect())
    }

    pub fn cover(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }

    /// Whether a pattern spells out `name` with no wildcard.
    pub fn name(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.pattern().eq_ignore_ascii_case(name))
    }
}

/// A number of nodes: `N` or `P%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Count(usize),
    Percent(usize),
}

impl Amount {
    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (total * percent / 100).max(1),
        }
    }

    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (total * percent).div_ceil(100).max(1),
        }
    }
}
