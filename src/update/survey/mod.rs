//! Reads what a node has beside its Node and its pods. It runs while the pods are listed, since the Node is read last.

mod network;
mod optional_read;

pub use network::Probe;
pub use optional_read::{Denials, OptionalRead};

use super::workloads::Census;
use crate::api::object::ResourceSlice;
use crate::api::{DnsService, Pod, SliceReader};
use crate::engine::Context;
use network::Network;
use std::time::Duration;

/// With the Node, its Lease and its pods, a survey of everything makes six requests. A node that waits may make five a
/// second, so it pauses midway.
const PAUSE_IN_A_FULL_SURVEY: Duration = Duration::from_secs(1);

/// Which parts of a survey to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub drivers: bool,
    pub slices: bool,
    pub service_network: bool,
    pub dns: bool,
    pub pod_network: bool,
    pub dns_endpoints: bool,
}

impl Needs {
    /// All that a baseline is taken from.
    pub const BASELINE: Self = Self {
        drivers: true,
        slices: true,
        service_network: true,
        dns: true,
        pod_network: true,
        dns_endpoints: false,
    };

    /// From anywhere but the node itself, a cluster IP or a pod's may be a stranger's address.
    pub fn with_probes_only_if(self, is_on_the_node: bool) -> Self {
        Self {
            service_network: self.service_network && is_on_the_node,
            dns: self.dns && is_on_the_node,
            pod_network: self.pod_network && is_on_the_node,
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
    pub service_network: OptionalRead<Probe>,
    pub dns: OptionalRead<Probe>,
    pub pod_network: OptionalRead<Probe>,
    /// The DNS Service is known to have no ready endpoint.
    pub dns_is_down: OptionalRead<bool>,
    /// If it was looked for, and found.
    pub dns_service: Option<DnsService>,
    /// Workloads in the whole cluster. `post-start` adds those that its baseline asks for.
    pub census: OptionalRead<Census>,
}

impl Survey {
    pub fn shows_dns_down(&self) -> bool {
        self.dns_is_down.seen() == Some(&true)
    }

    /// By a well-known label, or by the DNS Service's own selector.
    pub fn is_dns_pod(&self, pod: &Pod) -> bool {
        pod.is_dns() || self.dns_service.as_ref().is_some_and(|dns| dns.service.selects(pod))
    }
}

#[derive(Default)]
pub struct Surveyor {
    network: Network,
    slices: SliceReader,
    denials: Denials,
    has_read_before: bool,
}

impl Surveyor {
    pub async fn read(&mut self, cx: &Context, node: &str, needs: Needs) -> Survey {
        let is_waiting = self.has_read_before && needs != Needs::BASELINE;
        self.has_read_before = true;
        // These futures are large, and each caller up the stack would hold copies of them.
        let read_network = Box::pin(self.network.read(cx, node, needs));
        let read_drivers = Box::pin(async {
            let (mut drivers, mut slices) = (None, None);
            if needs.drivers {
                drivers = Some(cx.cluster.csi_drivers(node).await);
            }
            if needs.slices {
                slices = Some(self.slices.read(&cx.cluster, node).await);
            }
            (drivers, slices)
        });
        let (network, (drivers, slices)) = if is_waiting {
            let network = read_network.await;
            if network.asked_for_endpoints && needs.drivers && needs.slices {
                tokio::time::sleep(PAUSE_IN_A_FULL_SURVEY).await;
            }
            (network, read_drivers.await)
        } else {
            cx.cluster.side_by_side(read_network, read_drivers).await
        };
        self.denials.next_reading();
        Survey {
            census: OptionalRead::Unasked,
            drivers: self.denials.classify("drivers", drivers),
            slices: self.denials.classify("slices", slices),
            service_network: self.denials.classify("service network", network.service_network),
            dns: self.denials.classify("dns", network.dns),
            pod_network: self.denials.classify("pod network", network.pod_network),
            dns_is_down: self.denials.classify("endpoints", network.dns_is_down),
            dns_service: network.dns_service,
        }
    }
}
