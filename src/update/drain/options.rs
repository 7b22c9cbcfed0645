//! The flags of the drain.

use super::vendors;
use crate::api::{Owner, Pod, Selector};
use crate::engine::options::parse_duration;
use crate::fleet::options::CanStop;
use crate::update::baseline::AcceptedLosses;
use clap::Args;
use std::time::Duration;

#[derive(Args)]
#[group(id = "draining")]
#[command(next_help_heading = "Drain")]
pub struct Drain {
    /// Cordon this node, evict its pods, and wait until they are gone and their replacements are Ready
    #[arg(long = "drain", id = "drain")]
    pub is_wanted: bool,
    /// Also evict pods that have no controller, which are then lost for good
    #[arg(long, requires = "drain")]
    pub evict_unmanaged: bool,
    /// Also evict pods that have data in an emptyDir or an ephemeral volume, which is then lost for good
    #[arg(long, requires = "drain")]
    pub delete_emptydir_data: bool,
    /// Evict Jobs and other pods that are at work, in place of waiting for them
    #[arg(long, requires = "drain")]
    pub evict_jobs: bool,
    /// Evict only the pods whose labels match this selector
    #[arg(long, value_name = "SELECTOR", requires = "drain")]
    pub drain_selector: Option<Selector>,
    /// How long each evicted pod gets to end [default: its own grace period]
    #[arg(long, value_name = "DURATION", requires = "drain", value_parser = parse_duration)]
    pub grace_period: Option<Duration>,
}

impl Drain {
    /// Whether the pod has to be gone, or to have finished, for the node to be drained.
    pub fn takes(&self, pod: &Pod) -> bool {
        let is_selected = self
            .drain_selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&pod.labels));
        let is_the_nodes_own =
            matches!(pod.owner, Owner::DaemonSet(_) | Owner::Kubelet) || vendors::belongs_to_its_node(pod);
        is_selected && !is_the_nodes_own && !pod.is_finished() && pod.held_by_finalizers.is_empty()
    }
}

/// All that the command line says of a drain.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub options: &'a Drain,
    pub accepted: &'a AcceptedLosses,
    /// With a turn, the budget and quorum have to hold at the end too.
    pub budget: Option<&'a CanStop>,
    pub ignores_workloads: bool,
    pub is_leaving: bool,
}
