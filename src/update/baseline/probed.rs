//! What the probed things share: each has to answer after the update if it did before.

use super::recorded::{Comparison, Present};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::Fault;
use crate::update::survey::{OptionalRead, Probe, Survey};

const NO_ENDPOINTS: &str = "the DNS Service has no Endpoints object, so its pods are unknown";
const NO_POD_ELSEWHERE: &str = "no ready DNS pod is on another node";

pub struct Target {
    /// The name of its loss.
    pub name: &'static str,
    /// What a sentence calls it.
    pub what: &'static str,
    /// What a sentence calls the Service that leads to it.
    pub service: &'static str,
    /// Its loss, for the summary.
    pub silence: &'static str,
    /// Where to look first when it is lost.
    pub repair: &'static str,
    pub probe: fn(&Survey) -> &OptionalRead<Probe>,
}

impl Target {
    pub fn answers(&self, present: &Present<'_>) -> bool {
        (self.probe)(present.survey).seen() == Some(&Probe::Works)
    }

    pub fn not_checked(&self, why: &str) -> Finding {
        let detail = format!("{} was not checked: {why}", self.what);
        Finding::new(Check::Loss, self.name, State::Note, detail)
    }

    /// For `pre-stop`: says why, if it does not answer now.
    pub fn report_left_out(&self, present: &Present<'_>, out: &mut Assessment) {
        let finding = match (self.probe)(present.survey).value_or_report(Check::Record, self.name, out) {
            None | Some(Probe::Works) => return,
            Some(Probe::NoService) => self.not_checked(&format!("{} was not found", self.service)),
            Some(Probe::NoEndpoints) => self.not_checked(NO_ENDPOINTS),
            Some(Probe::NoPodElsewhere) => self.not_checked(NO_POD_ELSEWHERE),
            Some(Probe::Fails(address, cause)) => {
                let detail = format!("{address} does not answer ({cause}), so it is not added to the record");
                Finding::new(Check::Loss, self.name, State::Note, detail)
            }
        };
        out.add(finding);
    }

    pub fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let Self { name, what, .. } = *self;
        if !comparison.present.is_on_the_node {
            let cause =
                format!("{what} is recorded, and can be probed only from the node itself, by its bootID and address");
            let step = format!("run post-start on the node, or add --accept-loss {name}");
            return out.add(comparison.unseen(name, &Fault::new(cause).next_step(step)));
        }
        let Some(probe) = comparison.require((self.probe)(comparison.present.survey), name, out) else {
            return;
        };
        out.add(match probe {
            Probe::NoService => {
                let detail = format!("it answered before, and {} is gone", self.service);
                comparison
                    .loss(name, &detail, "kubectl get services -A")
                    .brief(format!("{what} has no Service"))
            }
            Probe::NoEndpoints => {
                let step = format!("check the endpoints controller, or add --accept-loss {name}");
                comparison.unseen(name, &Fault::new(NO_ENDPOINTS).next_step(step))
            }
            Probe::NoPodElsewhere => self.not_checked(NO_POD_ELSEWHERE),
            Probe::Works => Finding::new(Check::Loss, name, State::Pass, "answers"),
            Probe::Fails(address, cause) => {
                let detail = format!("it answered from this node before, and {address} does not now ({cause})");
                comparison.loss(name, &detail, self.repair).brief(self.silence)
            }
        });
    }
}
