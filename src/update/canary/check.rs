//! Old pods keep running on a node that cannot start new ones. The canary shows that it can.

use super::replacement::Canaries;
use crate::api::Pod;
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::pods;
use crate::health::rules::covers;
use crate::state::Baseline;
use crate::text;
use crate::update::baseline::losses;
use crate::update::options::PostStart;
use std::collections::BTreeSet;
use std::time::SystemTime;

pub struct CanaryCheck<'a> {
    pub options: &'a PostStart,
    pub baseline: Option<&'a Baseline>,
    pub canaries: &'a Canaries,
    pub pods: &'a [Pod],
    /// DNS is down for a reason that lies elsewhere, so a canary that runs cannot become Ready.
    pub cannot_resolve: bool,
    pub now: SystemTime,
}

pub fn untested(why: &str) -> Finding {
    Finding::new(
        Check::Canary,
        "canary",
        State::Note,
        format!("starting a pod was not tested: {why}"),
    )
}

impl CanaryCheck<'_> {
    /// Returns the DaemonSets that it has judged.
    pub fn judge(&self, out: &mut Assessment) -> BTreeSet<String> {
        let present = self
            .pods
            .iter()
            .filter(|pod| pod.is_canary())
            .filter_map(Pod::daemon_set);
        let known = self
            .canaries
            .daemon_sets()
            .chain(self.baseline.iter().flat_map(|baseline| &baseline.canaries));
        let sets: BTreeSet<String> = present.chain(known.cloned()).collect();
        if sets.is_empty() {
            out.add(untested("this node has no canary").next_step("apply node-gate's templates/canary.yaml"));
        } else if self.canaries.is_denied() {
            out.add(untested("this credential may not delete the canary"));
        } else if self.canaries.has_begun() {
            sets.iter().for_each(|set| self.judge_one(set, out));
            return sets;
        } else {
            out.add(untested("the node has not read healthy"));
        }
        BTreeSet::new()
    }

    fn judge_one(&self, set: &String, out: &mut Assessment) {
        let name = format!("daemonset/{set}");
        let what = format!("the canary {}", text::quote(&name));
        let own = || self.pods.iter().filter(|pod| pod.daemon_set().as_ref() == Some(set));
        let fresh = losses::best(own().filter(|pod| !self.canaries.is_old(pod)));
        let was_broken = self
            .baseline
            .is_some_and(|had| had.canaries.contains(set) && !had.daemon_sets.contains(set));
        let finding = match (fresh, own().next()) {
            (Some(pod), _) if pod.is_ready() => {
                out.fingerprints
                    .extend((!was_broken && !covers(&self.options.accept_loss, &name)).then(|| pods::fingerprint(pod)));
                Finding::new(Check::Canary, &name, State::Pass, "a new pod was started, and is Ready")
            }
            _ if was_broken => untested(&format!("{what} was not Ready before the update")),
            (Some(pod), _)
                if self.cannot_resolve && pod.is_live() && pod.starts().next().is_some() && pod.stuck().is_none() =>
            {
                let detail = "a new pod runs, and cannot become Ready while DNS has no ready endpoint";
                Finding::new(Check::Canary, &name, State::Note, detail)
            }
            (None, Some(old)) => {
                let detail = format!("pod {} has yet to end and be replaced", text::quote(&old.name));
                losses::loss(self.options, Check::Canary, &name, &detail, &pods::describe(old))
                    .brief(format!("{what} has not been replaced"))
            }
            (pod, _) => losses::workload(self.options, Check::Canary, &name, &what, pod, self.now),
        };
        out.add(finding);
    }
}
