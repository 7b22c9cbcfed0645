//! Whether the canary has been replaced by a pod that is Ready.

use super::replacement::Canaries;
use crate::api::{PREPARE, Pod};
use crate::engine::{Assessment, Check, Finding};
use crate::health::pods;
use crate::text;
use crate::update::baseline::{Baseline, Comparison, Names, best_pod};
use crate::update::survey::OptionalRead;

pub struct CanaryCheck<'a> {
    pub comparison: &'a Comparison<'a>,
    pub baseline: Option<&'a Baseline>,
    pub canaries: &'a Canaries,
    /// The node reads healthy, so its canary is to be replaced if it has not been.
    pub is_due: bool,
}

fn untested(why: &str) -> Finding {
    Check::Canary.note("canary", format!("starting a pod was not tested: {why}"))
}

impl CanaryCheck<'_> {
    /// Returns the DaemonSets that it has judged.
    pub fn judge(&self, out: &mut Assessment) -> Names {
        let pods = match &self.comparison.present.pods {
            OptionalRead::Seen(pods) => *pods,
            OptionalRead::Failed(fault) if !fault.is_lasting_denial() => {
                out.add(Check::Canary.unseen("pods", fault));
                return Names::new();
            }
            _ => {
                out.add(untested("the pods may not be read"));
                return Names::new();
            }
        };
        let present = pods.iter().filter(|pod| pod.is_canary()).filter_map(Pod::daemon_set);
        let recorded = self.baseline.iter().flat_map(|baseline| &baseline.canaries);
        let sets: Names = present
            .chain(self.canaries.daemon_sets().chain(recorded).cloned())
            .filter(|set| !self.comparison.present.survey.deleted_daemon_sets.contains(set))
            .collect();
        if sets.is_empty() {
            out.add(untested("this node has no canary").next_step(PREPARE));
        } else if let Some(denial) = &self.canaries.denial {
            for set in &sets {
                out.add(match self.was_ready(set) {
                    Some(true) => self.comparison.unseen(&format!("daemonset/{set}"), denial),
                    _ => untested("this credential may not delete the canary"),
                });
            }
        } else if self.is_due || self.canaries.old.is_some() {
            sets.iter().for_each(|set| self.judge_one(set, pods, out));
            return sets;
        } else {
            out.add(untested("the node has not read healthy"));
        }
        Names::new()
    }

    /// `None` for a canary that is not recorded.
    fn was_ready(&self, set: &str) -> Option<bool> {
        let baseline = self.baseline.filter(|baseline| baseline.canaries.contains(set))?;
        Some(baseline.daemon_sets.contains(set))
    }

    /// DNS is down for a reason that lies elsewhere, so a canary that runs cannot become Ready.
    fn cannot_resolve(&self, pods: &[Pod]) -> bool {
        let survey = self.comparison.present.survey;
        survey.shows_dns_down()
            && !self.comparison.dns_must_answer
            && !pods.iter().any(|pod| survey.is_dns_pod(pod) && pod.is_live())
    }

    fn judge_one(&self, set: &String, pods: &[Pod], out: &mut Assessment) {
        let (name, accepted) = (format!("daemonset/{set}"), self.comparison.accepted);
        let what = format!("the canary {}", text::quote(&name));
        let own = || pods.iter().filter(|pod| pod.daemon_set().as_ref() == Some(set));
        let fresh = best_pod(own().filter(|pod| !self.canaries.is_old(pod)));
        let was_broken = self.was_ready(set) == Some(false);
        let is_running = |pod: &Pod| pod.is_live() && pod.starts().next().is_some() && pod.stuck().is_none();
        let finding = match (fresh, own().next()) {
            (Some(pod), _) if pod.is_ready() => {
                if !was_broken {
                    self.comparison.hold_steady(&name, pod, out);
                }
                Check::Canary.pass(&name, "a new pod was started, and is Ready")
            }
            _ if was_broken => untested(&format!("{what} was not Ready before the update")),
            (Some(pod), _) if is_running(pod) && self.cannot_resolve(pods) => {
                let detail = "a new pod runs, and cannot become Ready while DNS has no ready endpoint";
                Check::Canary.note(&name, detail)
            }
            (None, Some(old)) => {
                let detail = format!("pod {} has yet to end and be replaced", text::quote(&old.name));
                accepted
                    .loss(Check::Canary, &name, &detail, &pods::describe(old))
                    .brief(format!("{what} has not been replaced"))
            }
            (pod, _) => {
                let meaning = if pod.is_some_and(is_running) {
                    "a new pod on this node gets no answer from DNS, so check the CNI and the firewall's forwarding"
                } else {
                    "this node cannot start a new pod, so check the container runtime and the CNI"
                };
                let mut finding = self.comparison.not_ready(Check::Canary, &name, &what, pod);
                finding.next_step = finding.next_step.map(|step| format!("{meaning}; {step}"));
                finding
            }
        };
        // No update means to lose the canary, so the report does not offer that.
        out.add(Finding { loss: None, ..finding });
    }
}
