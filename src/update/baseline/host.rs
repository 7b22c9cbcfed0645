//! What the machine does for its pods, its clock, and its place in load balancers.

use super::{Comparison, NodeSnapshot};
use crate::engine::Assessment;
use crate::fault::Fault;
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
        let lose = |name: &str, detail: &str, repair: &str| {
            comparison.loss(name, detail, repair).brief(format!("{name}: {detail}"))
        };
        if self.in_load_balancers && comparison.present.node.labels.contains_key(EXCLUDED) {
            out.add(lose(
                EXCLUDED,
                "this label is new, and takes the node out of load balancers",
                "find out what set it",
            ));
        }
        match self
            .clock
            .then(|| comparison.require(&comparison.present.survey.clock_error, "clock", out))
            .flatten()
        {
            Some(Some((error, is_behind))) if *error > CLOCK_TOLERANCE => {
                // Whole minutes, so that the cause does not change with every renewal.
                let minutes = text::span(Duration::from_secs((error.as_secs() + 30) / 60 * 60));
                let side = if *is_behind { "behind" } else { "ahead of" };
                out.add(lose(
                    "clock",
                    &format!("it is {minutes} {side} the API server's"),
                    "check timedatectl, or chronyc tracking",
                ));
            }
            Some(None) => out.add(comparison.not_read_yet("clock")),
            _ => {}
        }
    }

    fn compare_services(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let Some(has) = &comparison.present.survey.host else {
            for (name, _) in self.services().filter(|(_, had)| *had) {
                let fault = Fault::new("more of the host is recorded, and can be read only on the node itself");
                let fault = fault.next_step(format!("run post-start on the node, or add --accept-loss {name}"));
                out.add(comparison.unseen(name, &fault));
            }
            return;
        };
        let losses = [
            (
                "kube-proxy",
                self.kube_proxy && !has.kube_proxy_answers,
                "its health port, 10256, no longer answers",
                "read kube-proxy's log",
            ),
            (
                "kubelet-tls",
                self.kubelet_tls && !has.kubelet_completes_tls,
                "the kubelet's port completes no TLS handshake, so kubectl logs fails",
                "look for a pending certificate with kubectl get csr",
            ),
            (
                "ip-forwarding",
                (self.forwards_ipv4 && !has.forwards_ipv4) || (self.forwards_ipv6 && !has.forwards_ipv6),
                "it was on, and is off",
                "check net.ipv4.ip_forward and net.ipv6.conf.all.forwarding with sysctl",
            ),
        ];
        for (name, _, detail, repair) in losses.into_iter().filter(|(_, is_lost, ..)| *is_lost) {
            out.add(comparison.loss(name, detail, repair).brief(format!("{name}: {detail}")));
        }
        if let Some(mtu) = has.mtu.filter(|mtu| *mtu < self.mtu) {
            let detail = format!("{mtu}, down from {}", self.mtu);
            let loss = comparison.accepted.fall(
                crate::engine::Check::Loss,
                "mtu",
                &mtu.to_string(),
                &detail,
                "see the interface with ip link",
            );
            out.add(loss.brief(format!("mtu is {detail}")));
        }
    }
}
