//! What the probed things share: each has to answer after the update if it did before.

use super::recorded::{Comparison, Present};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::Fault;
use crate::update::survey::{Probe, Probes};

pub struct Target {
    /// The name of its loss.
    pub name: &'static str,
    /// What a sentence calls it.
    pub what: &'static str,
    /// Where to look first when it is lost.
    pub repair: &'static str,
    pub probe: fn(&Probes) -> &Probe,
}

impl Target {
    pub fn answers(&self, present: &Present<'_>) -> bool {
        present.survey.probes.seen().map(self.probe) == Some(&Probe::Works)
    }

    /// For `pre-stop`: a note if it does not answer now.
    pub fn silence(&self, probes: &Probes) -> Option<Finding> {
        let Probe::Fails(address, cause) = (self.probe)(probes) else {
            return None;
        };
        let detail = format!("{address} does not answer ({cause}), so it is not added to the record");
        Some(Finding::new(Check::Loss, self.name, State::Note, detail))
    }

    pub fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let Self {
            name,
            what,
            repair,
            probe,
        } = *self;
        if !comparison.present.is_on_the_node {
            let cause =
                format!("{what} is recorded, and can be probed only from the node itself, by its bootID and address");
            let step = format!("run post-start on the node, or add --accept-loss {name}");
            return out.add(comparison.unseen(name, &Fault::new(cause).next_step(step)));
        }
        let Some(probes) = comparison.require(&comparison.present.survey.probes, name, out) else {
            return;
        };
        out.add(match probe(probes) {
            Probe::Unasked => comparison.not_read_yet(name),
            Probe::NoService => comparison
                .loss(
                    name,
                    "it answered before, and its Service is gone",
                    "kubectl get services -A",
                )
                .brief(format!("{what} has no Service")),
            Probe::Works => Finding::new(Check::Loss, name, State::Pass, "answers"),
            Probe::Fails(address, cause) => {
                let detail = format!("{address} answered from this node before, and does not now ({cause})");
                comparison
                    .loss(name, &detail, repair)
                    .brief(format!("{what} does not answer"))
            }
        });
    }
}
