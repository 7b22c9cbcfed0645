//! Whether a DNS pod on another node answers at its own address. The cluster IP may lead to a pod on this node.

use super::probed::Target;
use super::recorded::{Comparison, Present, Recorded};
use crate::engine::Assessment;
use crate::update::survey::{Needs, Probe};
use serde::{Deserialize, Serialize};

const TARGET: Target = Target {
    name: "pod-network",
    what: "the pod network",
    service: "the DNS Service",
    silence: "pod-network is lost: no DNS pod on another node answers",
    repair: "check the CNI's routes or tunnels to other nodes, and this node's firewall",
    probe: |survey| &survey.pod_network,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodNetwork(bool);

impl Recorded for PodNetwork {
    fn take(&mut self, present: &Present<'_>) {
        self.0 |= TARGET.answers(present);
    }

    fn report_left_out(&self, present: &Present<'_>, out: &mut Assessment) {
        TARGET.report_left_out(present, out);
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        if !self.0 {
            return;
        }
        // That is the loss of DNS, and is judged there.
        if comparison.present.survey.pod_network.seen() == Some(&Probe::NoService) {
            out.add(TARGET.not_checked("the DNS Service is gone"));
        } else {
            TARGET.compare(comparison, out);
        }
    }

    fn needs(&self, needs: &mut Needs) {
        needs.pod_network |= self.0;
    }

    fn is_pods_or_probes(&self) -> bool {
        true
    }

    fn describe(&self) -> Option<String> {
        self.0.then(|| TARGET.what.into())
    }
}
