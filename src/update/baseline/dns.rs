//! Whether the DNS Service's cluster IP answers.

use super::probed::Target;
use super::recorded::{Comparison, Present, Recorded};
use crate::engine::{Assessment, Check, Finding, State};
use crate::update::survey::{Needs, Probe};
use serde::{Deserialize, Serialize};

const TARGET: Target = Target {
    name: "dns",
    what: "DNS",
    service: "the DNS Service",
    silence: "DNS does not answer",
    repair: "check the DNS pods, and the CNI's routes or tunnels to them",
    probe: |survey| &survey.dns,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dns(bool);

impl Recorded for Dns {
    fn take(&mut self, present: &Present<'_>) {
        self.0 |= TARGET.answers(present);
    }

    fn report_left_out(&self, present: &Present<'_>, out: &mut Assessment) {
        TARGET.report_left_out(present, out);
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        if !self.0 {
            return out.add(TARGET.not_checked("pre-stop recorded no answer from it"));
        }
        let survey = &comparison.present.survey;
        let is_silent = matches!(survey.dns.seen(), Some(Probe::Fails(..)));
        if is_silent && survey.shows_dns_down() && !comparison.dns_must_answer {
            let detail = "DNS has no ready endpoint, so its silence says nothing of this node";
            out.add(Finding::new(Check::Loss, TARGET.name, State::Note, detail));
        } else {
            TARGET.compare(comparison, out);
        }
    }

    fn needs(&self, needs: &mut Needs) {
        needs.dns |= self.0;
    }

    fn is_pods_or_probes(&self) -> bool {
        true
    }

    fn describe(&self) -> Option<String> {
        self.0.then(|| TARGET.what.into())
    }
}
