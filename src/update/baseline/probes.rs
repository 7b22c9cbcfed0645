//! The probes of the cluster's network. Each has to be answered after the update if it was before.

use super::{Baseline, Comparison, NodeSnapshot};
use crate::engine::{Assessment, Check, Finding};
use crate::fault::Fault;
use crate::update::survey::{OptionalRead, PerProbe, ProbeResult};

const NO_ENDPOINTS: &str = "the DNS Service has no Endpoints object, so its pods are unknown";
const NO_POD_ELSEWHERE: &str = "no ready DNS pod is on another node";

const DNS: &str = "dns";
const POD_NETWORK: &str = "pod-network";

/// The report's words for a probe.
struct Probe {
    /// The name of its loss.
    name: &'static str,
    /// What a sentence calls it.
    what: &'static str,
    /// What a sentence calls the Service that leads to it.
    service: &'static str,
    /// Its loss, for the summary.
    silence: &'static str,
    /// Where to look first when it is lost.
    repair: &'static str,
}

const PROBES: PerProbe<Probe> = [
    Probe {
        name: "service-network",
        what: "the Service network",
        service: "the kubernetes Service",
        silence: "the Service network does not answer",
        repair: "check kube-proxy, or what replaces it",
    },
    Probe {
        name: DNS,
        what: "DNS",
        service: "the DNS Service",
        silence: "DNS does not answer",
        repair: "check the DNS pods, and the CNI's routes or tunnels to them",
    },
    // The DNS Service's cluster IP may lead to a pod on this node, so this one asks those on other nodes.
    Probe {
        name: POD_NETWORK,
        what: "the pod network",
        service: "the DNS Service",
        silence: "pod-network is lost: no DNS pod on another node answers",
        repair: "check the CNI's routes or tunnels to other nodes, and this node's firewall",
    },
];

pub fn take(baseline: &mut Baseline, present: &NodeSnapshot<'_>) {
    let answered = [
        &mut baseline.service_network,
        &mut baseline.dns,
        &mut baseline.pod_network,
    ];
    for (was_answered, result) in answered.into_iter().zip(&present.survey.probes) {
        *was_answered |= result.seen() == Some(&ProbeResult::Works);
    }
}

/// What a sentence calls each probe that was answered.
pub fn answered(baseline: &Baseline) -> impl Iterator<Item = &'static str> {
    let probes = PROBES.iter().zip(baseline.answered());
    probes.filter_map(|(probe, was_answered)| was_answered.then_some(probe.what))
}

/// For `pre-stop`: says why each probe that is not answered now is left out.
pub fn report_left_out(present: &NodeSnapshot<'_>, out: &mut Assessment) {
    for (probe, result) in PROBES.iter().zip(&present.survey.probes) {
        let finding = match result.value_or_report(Check::Record, probe.name, out) {
            None | Some(ProbeResult::Works) => continue,
            Some(ProbeResult::NoService) => probe.not_checked(&format!("{} was not found", probe.service)),
            Some(ProbeResult::NoEndpoints) => probe.not_checked(NO_ENDPOINTS),
            Some(ProbeResult::NoPodElsewhere) => probe.not_checked(NO_POD_ELSEWHERE),
            Some(ProbeResult::Fails(address, cause)) => probe.note(&format!(
                "{address} does not answer ({cause}), so it is not added to the record"
            )),
        };
        out.add(finding);
    }
    if !present.is_on_the_node {
        let detail = "the Service network, DNS and the pod network are left out, since this is not the node itself";
        out.add(Check::Loss.note("probes", detail));
    }
}

pub fn compare(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    let results = &comparison.present.survey.probes;
    for ((probe, result), was_answered) in PROBES.iter().zip(results).zip(baseline.answered()) {
        let survey = comparison.present.survey;
        let is_out_of_reach =
            || !survey.shows_dns_down() && !comparison.present.ready_pods().any(|pod| survey.is_dns_pod(pod));
        if probe.name == DNS && baseline.dns_needs_local_pod && !survey.does_dns_answer() && is_out_of_reach() {
            out.add(probe.not_checked("only a DNS pod on this node answered it, and the drain moved that pod"));
        } else if was_answered {
            probe.compare(result, comparison, out);
        } else if probe.name == DNS {
            out.add(probe.not_checked("pre-stop recorded no answer from it"));
        }
    }
}

impl Probe {
    fn note(&self, detail: &str) -> Finding {
        Check::Loss.note(self.name, detail)
    }

    fn not_checked(&self, why: &str) -> Finding {
        self.note(&format!("{} was not checked: {why}", self.what))
    }

    fn compare(&self, result: &OptionalRead<ProbeResult>, comparison: &Comparison<'_>, out: &mut Assessment) {
        let Self { name, what, .. } = *self;
        if !comparison.present.is_on_the_node {
            let cause =
                format!("{what} is recorded, and can be probed only from the node itself, by its bootID and address");
            return out.add(comparison.unseen_from_here(name, &cause));
        }
        let Some(result) = comparison.require(result, name, out) else {
            return;
        };
        let is_dns_excused = comparison.present.survey.shows_dns_down() && !comparison.dns_must_answer;
        out.add(match result {
            ProbeResult::Works => Check::Loss.pass(name, "answers"),
            ProbeResult::Fails(..) if name == DNS && is_dns_excused => {
                self.note("DNS has no ready endpoint, so its silence says nothing of this node")
            }
            ProbeResult::Fails(address, cause) => {
                let detail = format!("it answered from this node before, and {address} does not now ({cause})");
                comparison.loss(name, &detail, self.repair).brief(self.silence)
            }
            // That is the loss of DNS, and is judged there.
            ProbeResult::NoService if name == POD_NETWORK => self.not_checked("the DNS Service is gone"),
            ProbeResult::NoService => {
                let detail = format!("it answered before, and {} is gone", self.service);
                comparison
                    .loss(name, &detail, "kubectl get services -A")
                    .brief(format!("{what} has no Service"))
            }
            ProbeResult::NoEndpoints => {
                let step = format!("check the endpoints controller, or add --accept-loss {name}");
                comparison.unseen(name, &Fault::new(NO_ENDPOINTS).next_step(step))
            }
            ProbeResult::NoPodElsewhere => self.not_checked(NO_POD_ELSEWHERE),
        });
    }
}
