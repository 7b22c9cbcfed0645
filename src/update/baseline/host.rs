//! What the machine does for its pods, its clock, and its place in load balancers.

use super::{Comparison, NodeSnapshot};
use crate::engine::{Assessment, Finding};
use crate::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::time::Duration;

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

const CLOCK_TOLERANCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostBaseline {
    kube_proxy: bool,
    kubelet_tls: bool,
    forwards_ipv4: bool,
    forwards_ipv6: bool,
    mtu: u32,
    pub clock: bool,
    in_load_balancers: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl HostBaseline {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it has anything that only the node itself can read.
    pub fn has_services(&self) -> bool {
        self.services().any(|(_, had)| had)
    }

    fn services(&self) -> impl Iterator<Item = (&'static str, bool)> {
        [
            ("kube-proxy", self.kube_proxy),
            ("kubelet-tls", self.kubelet_tls),
            ("ip-forwarding", self.forwards_ipv4 || self.forwards_ipv6),
            ("mtu", self.mtu > 0),
        ]
        .into_iter()
    }

    pub fn take(&mut self, present: &NodeSnapshot<'_>) {
        if let Some(has) = &present.survey.host {
            self.kube_proxy |= has.kube_proxy_answers;
            self.kubelet_tls |= has.kubelet_completes_tls;
            self.forwards_ipv4 |= has.forwards_ipv4;
            self.forwards_ipv6 |= has.forwards_ipv6;
            self.mtu = self.mtu.max(has.mtu.unwrap_or(0));
        }
        self.clock |= matches!(present.survey.clock_error.seen(), Some(Some((error, _))) if *error <= CLOCK_TOLERANCE);
        self.in_load_balancers |= !present.node.labels.contains_key(EXCLUDED);
    }

    pub fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        self.compare_services(comparison, out);
        if self.in_load_balancers && comparison.present.node.labels.contains_key(EXCLUDED) {
            let detail = "this label is new, and takes the node out of load balancers";
            out.add(loss(comparison, EXCLUDED, detail, "find out what set it"));
        }
        if self.clock {
            compare_clock(comparison, out);
        }
    }

    fn compare_services(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let Some(has) = &comparison.present.survey.host else {
            let cause = "more of the host is recorded, and can be read only on the node itself";
            let recorded = self.services().filter(|(_, had)| *had);
            return recorded.for_each(|(name, _)| out.add(comparison.unseen_from_here(name, cause)));
        };
        if self.kube_proxy && !has.kube_proxy_answers {
            let detail = "its health port, 10256, no longer answers";
            out.add(loss(comparison, "kube-proxy", detail, "read kube-proxy's log"));
        }
        if self.kubelet_tls && !has.kubelet_completes_tls {
            let detail = "the kubelet's port completes no TLS handshake, so kubectl logs fails";
            let repair = "look for a pending certificate with kubectl get csr";
            out.add(loss(comparison, "kubelet-tls", detail, repair));
        }
        if (self.forwards_ipv4 && !has.forwards_ipv4) || (self.forwards_ipv6 && !has.forwards_ipv6) {
            let repair = "check net.ipv4.ip_forward and net.ipv6.conf.all.forwarding with sysctl";
            out.add(loss(comparison, "ip-forwarding", "it was on, and is off", repair));
        }
        if let Some(mtu) = has.mtu.filter(|mtu| *mtu < self.mtu) {
            let detail = format!("{mtu}, down from {}", self.mtu);
            let loss = comparison.fall("mtu", &mtu.to_string(), &detail, "see the interface with ip link");
            out.add(loss.brief(format!("mtu is {detail}")));
        }
    }
}

fn loss(comparison: &Comparison<'_>, name: &str, detail: &str, repair: &str) -> Finding {
    comparison.loss(name, detail, repair).brief(format!("{name}: {detail}"))
}

fn compare_clock(comparison: &Comparison<'_>, out: &mut Assessment) {
    match comparison.require(&comparison.present.survey.clock_error, "clock", out) {
        Some(Some((error, is_behind))) if *error > CLOCK_TOLERANCE => {
            // Whole minutes, so that the cause does not change with every renewal.
            let minutes = text::span(Duration::from_secs((error.as_secs() + 30) / 60 * 60));
            let side = if *is_behind { "behind" } else { "ahead of" };
            let detail = format!("it is {minutes} {side} the API server's");
            out.add(loss(
                comparison,
                "clock",
                &detail,
                "check timedatectl, or chronyc tracking",
            ));
        }
        Some(None) => out.add(comparison.not_read_yet("clock")),
        _ => {}
    }
}
