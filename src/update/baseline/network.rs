//! The Service network and DNS, which have to work after an update if they did before.

use super::losses::loss;
use crate::engine::{Assessment, Check, Finding, State};
use crate::state::Baseline;
use crate::update::optional_read::OptionalRead;
use crate::update::options::PostStart;
use std::net::SocketAddr;

const SERVICE_NETWORK: &str = "service-network";
const DNS: &str = "dns";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Probe {
    #[default]
    Unasked,
    /// There is no such Service, or it has no cluster IP.
    NoService,
    Works,
    Fails(SocketAddr, String),
}

#[derive(Clone, Debug, Default)]
pub struct Probes {
    pub service_network: Probe,
    pub dns: Probe,
}

fn note(name: &str, detail: impl AsRef<str>) -> Finding {
    Finding::new(Check::Loss, name, State::Note, detail)
}

pub fn not_probed() -> Finding {
    note(
        "probes",
        "the Service network and DNS are left out, since this is not the node itself",
    )
}

/// For `pre-stop`: what does not work now.
pub fn before(probes: &Probes, out: &mut Assessment) {
    for (name, probe) in [(SERVICE_NETWORK, &probes.service_network), (DNS, &probes.dns)] {
        if let Probe::Fails(address, cause) = probe {
            out.add(note(
                name,
                format!("{address} does not answer ({cause}), so it will not be required"),
            ));
        }
    }
}

/// `dns_is_down` is whether the DNS Service exists and has no ready endpoint.
pub fn after(
    options: &PostStart,
    baseline: &Baseline,
    probes: &Probes,
    dns_is_down: &OptionalRead<bool>,
    out: &mut Assessment,
) {
    let mut judge = |name: &str, what: &str, probe: &Probe, repair: &str| {
        out.add(match probe {
            Probe::Unasked => Finding::new(Check::Loss, name, State::Pending, format!("{what} is not probed yet")),
            Probe::NoService => {
                let detail = "it answered before, and its Service is gone";
                loss(options, Check::Loss, name, detail, "kubectl get services -A")
                    .brief(format!("{what} has no Service"))
            }
            Probe::Works => Finding::new(Check::Loss, name, State::Pass, "answers"),
            Probe::Fails(..) if name == DNS && dns_is_down.seen() == Some(&true) => note(
                name,
                "DNS has no ready endpoint, so its silence says nothing of this node",
            ),
            Probe::Fails(address, cause) => {
                let detail = format!("{address} answered from this node before, and does not now ({cause})");
                loss(options, Check::Loss, name, &detail, repair).brief(format!("{what} does not answer"))
            }
        });
    };
    if baseline.service_network {
        judge(
            SERVICE_NETWORK,
            "the Service network",
            &probes.service_network,
            "check kube-proxy, or what replaces it",
        );
    }
    if baseline.dns {
        judge(
            DNS,
            "DNS",
            &probes.dns,
            "check the CNI's routes or tunnels to other nodes' pods",
        );
    }
}
