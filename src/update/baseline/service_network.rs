//! Whether a TCP connection to the `kubernetes` Service's cluster IP works.

use super::probed::Target;
use super::recorded::{Comparison, Present, Recorded};
use crate::engine::Assessment;
use crate::update::survey::Needs;
use serde::{Deserialize, Serialize};

const TARGET: Target = Target {
    name: "service-network",
    what: "the Service network",
    service: "the kubernetes Service",
    silence: "the Service network does not answer",
    repair: "check kube-proxy, or what replaces it",
    probe: |survey| &survey.service_network,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServiceNetwork(bool);

impl Recorded for ServiceNetwork {
    fn take(&mut self, present: &Present<'_>) {
        self.0 |= TARGET.answers(present);
    }

    fn report_left_out(&self, present: &Present<'_>, out: &mut Assessment) {
        TARGET.report_left_out(present, out);
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        if self.0 {
            TARGET.compare(comparison, out);
        }
    }

    fn needs(&self, needs: &mut Needs) {
        needs.service_network |= self.0;
    }

    fn is_pods_or_probes(&self) -> bool {
        true
    }

    fn describe(&self) -> Option<String> {
        self.0.then(|| TARGET.what.into())
    }
}
