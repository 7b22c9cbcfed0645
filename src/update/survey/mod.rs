//! Reads what a node has beside its Node and its pods: its CSI drivers, its devices, its network and its host.

mod network;
mod optional_read;

pub use network::{PerProbe, ProbeResult};
pub use optional_read::OptionalRead;

use super::workloads::WorkloadPods;
use crate::api::object::ResourceSlice;
use crate::api::{DnsService, Lease, Node, Pod, SliceReader};
use crate::engine::{Context, only_if};
use crate::host;
use network::Network;
use std::collections::BTreeSet;
use std::time::Duration;

/// Which parts of a survey to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub drivers: bool,
    pub slices: bool,
    pub clock: bool,
    pub host: bool,
    pub probes: PerProbe<bool>,
}

impl Needs {
    /// All that a baseline is taken from.
    pub const ALL: Self = Self {
        drivers: true,
        slices: true,
        clock: true,
        host: true,
        probes: [true; _],
    };

    /// From anywhere but the node itself, a cluster IP or a pod's may be a stranger's address.
    pub fn with_probes_only_if(self, is_on_the_node: bool) -> Self {
        Self {
            host: self.host && is_on_the_node,
            probes: self.probes.map(|is_needed| is_needed && is_on_the_node),
            ..self
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The drivers in its CSINode.
    pub drivers: OptionalRead<Vec<String>>,
    /// `None` on a server that has no such API.
    pub slices: OptionalRead<Option<Vec<ResourceSlice>>>,
    /// As [`crate::api::Lease::clock_error`] gives it.
    pub clock_error: OptionalRead<Option<(Duration, bool)>>,
    /// It can be read only on the node itself.
    pub host: Option<host::Services>,
    /// Those that the baseline has, and that are known to have been deleted. `post-start` adds them.
    pub deleted_daemon_sets: BTreeSet<String>,
    pub probes: PerProbe<OptionalRead<ProbeResult>>,
    /// The DNS Service is known to have no ready endpoint.
    pub dns_is_down: OptionalRead<bool>,
    /// If it was looked for, and found.
    pub dns_service: Option<DnsService>,
    /// Workloads in the whole cluster. `post-start` adds those that its baseline asks for.
    pub workloads: WorkloadPods,
}

impl Survey {
    pub fn does_dns_answer(&self) -> bool {
        let [_, dns, _] = &self.probes;
        dns.seen() == Some(&ProbeResult::Works)
    }

    pub fn shows_dns_down(&self) -> bool {
        self.dns_is_down.seen() == Some(&true)
    }

    /// By a well-known label, or by the DNS Service's own selector.
    pub fn is_dns_pod(&self, pod: &Pod) -> bool {
        pod.is_dns() || self.dns_service.as_ref().is_some_and(|dns| dns.service.selects(pod))
    }
}

#[derive(Default)]
pub struct SurveyReader {
    pub network: Network,
    slices: SliceReader,
}

impl SurveyReader {
    /// `last_seen` is its Node, which says where the kubelet listens.
    pub async fn read(&mut self, cx: &Context, node: &str, last_seen: Option<&Node>, needs: Needs) -> Survey {
        // These futures are large, and each caller up the stack would hold copies of them.
        let read_network = Box::pin(self.network.probe(cx, node, needs.probes));
        let read_drivers = Box::pin(async {
            let drivers = only_if(needs.drivers, cx.cluster.csi_drivers(node)).await;
            let slices = only_if(needs.slices, self.slices.read(&cx.cluster, node)).await;
            let leases = only_if(needs.clock, cx.cluster.node_leases(&[node])).await;
            let clock_error = leases.map(|leases| Ok(leases?.first().and_then(Lease::clock_error)));
            (drivers.into(), slices.into(), clock_error.into())
        });
        let read_host = Box::pin(async {
            let node = last_seen.filter(|_| needs.host)?;
            Some(host::services(&node.ips(), node.kubelet_port).await)
        });
        let ((network, (drivers, slices, clock_error)), host) =
            tokio::join!(cx.cluster.side_by_side(read_network, read_drivers), read_host);
        Survey {
            clock_error,
            host,
            drivers,
            slices,
            ..network
        }
    }
}
