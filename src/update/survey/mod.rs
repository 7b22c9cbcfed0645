//! Reads what a node has beside its Node and its pods. It runs while the pods are listed, since the Node is read last.

mod network;
mod optional_read;

pub use network::{Probe, Probes};
pub use optional_read::{Denials, OptionalRead};

use crate::engine::{Assessment, Check, Context};
use network::Network;

/// Which parts of a survey to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub drivers: bool,
    pub service_network: bool,
    pub dns: bool,
    pub dns_endpoints: bool,
}

impl Needs {
    /// All that a baseline is taken from.
    pub const BASELINE: Self = Self {
        drivers: true,
        service_network: true,
        dns: true,
        dns_endpoints: false,
    };

    /// From anywhere but the node itself, a cluster IP may be a stranger's address.
    pub fn with_probes_only_if(self, is_on_the_node: bool) -> Self {
        Self {
            service_network: self.service_network && is_on_the_node,
            dns: self.dns && is_on_the_node,
            ..self
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The drivers in its CSINode.
    pub drivers: OptionalRead<Vec<String>>,
    pub probes: OptionalRead<Probes>,
    /// The DNS Service is known to have no ready endpoint.
    pub dns_is_down: OptionalRead<bool>,
}

impl Survey {
    pub fn shows_dns_down(&self) -> bool {
        self.dns_is_down.seen() == Some(&true)
    }

    /// Says which of the parts that a baseline is taken from could not be read.
    pub fn report_unread(&self, out: &mut Assessment) {
        self.drivers.value_or_report(Check::Record, "CSINode", out);
        self.probes.value_or_report(Check::Record, "Services", out);
    }
}

#[derive(Default)]
pub struct Surveyor {
    network: Network,
    denials: Denials,
}

impl Surveyor {
    pub async fn read(&mut self, cx: &Context, node: &str, needs: Needs) -> Survey {
        let (mut probes, mut dns_is_down, mut drivers) = (None, None, None);
        if needs.service_network || needs.dns {
            probes = Some(self.network.probe(cx, needs.service_network, needs.dns).await);
        }
        if needs.dns_endpoints
            || matches!(
                probes,
                Some(Ok(Probes {
                    dns: Probe::Fails(..),
                    ..
                }))
            )
        {
            dns_is_down = Some(self.network.dns_is_down(cx).await);
        }
        if needs.drivers {
            drivers = Some(cx.cluster.csi_drivers(node).await);
        }
        self.denials.next_reading();
        Survey {
            drivers: self.denials.classify("drivers", drivers),
            probes: self.denials.classify("services", probes),
            dns_is_down: self.denials.classify("endpoints", dns_is_down),
        }
    }
}
