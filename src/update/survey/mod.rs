//! Reads what a node has beside its Node and its pods: its CSI drivers, its devices and its network.

mod network;
mod optional_read;

pub use network::{PerProbe, ProbeResult};
pub use optional_read::OptionalRead;

use super::workloads::WorkloadPods;
use crate::api::object::ResourceSlice;
use crate::api::{DnsService, Pod, SliceReader};
use crate::engine::Context;
use network::Network;

/// Which parts of a survey to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub drivers: bool,
    pub slices: bool,
    pub probes: PerProbe<bool>,
}

impl Needs {
    /// All that a baseline is taken from.
    pub const ALL: Self = Self {
        drivers: true,
        slices: true,
        probes: [true; _],
    };

    /// From anywhere but the node itself, a cluster IP or a pod's may be a stranger's address.
    pub fn with_probes_only_if(self, is_on_the_node: bool) -> Self {
        Self {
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
    pub probes: PerProbe<OptionalRead<ProbeResult>>,
    /// The DNS Service is known to have no ready endpoint.
    pub dns_is_down: OptionalRead<bool>,
    /// If it was looked for, and found.
    pub dns_service: Option<DnsService>,
    /// Workloads in the whole cluster. `post-start` adds those that its baseline asks for.
    pub workloads: WorkloadPods,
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
pub struct SurveyReader {
    network: Network,
    slices: SliceReader,
}

impl SurveyReader {
    pub async fn read(&mut self, cx: &Context, node: &str, needs: Needs) -> Survey {
        // These futures are large, and each caller up the stack would hold copies of them.
        let read_network = Box::pin(self.network.probe(cx, node, needs.probes));
        let read_drivers = Box::pin(async {
            let (mut drivers, mut slices) = (OptionalRead::Unasked, OptionalRead::Unasked);
            if needs.drivers {
                drivers = cx.cluster.csi_drivers(node).await.into();
            }
            if needs.slices {
                slices = self.slices.read(&cx.cluster, node).await.into();
            }
            (drivers, slices)
        });
        let (network, (drivers, slices)) = cx.cluster.side_by_side(read_network, read_drivers).await;
        Survey {
            drivers,
            slices,
            ..network
        }
    }

    /// Adds whether DNS is down, unless the survey has that already.
    pub async fn add_dns_endpoints(&mut self, cx: &Context, survey: &mut Survey) {
        self.network.add_dns_endpoints(cx, survey).await;
    }
}
