//! What `post-start` makes of one reading: the node is healthy, has what it had, and can start a pod.

use super::options::Options;
use crate::api::{Node, Pod, Taint};
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::healthy;
use crate::state::{CordonOwner, Refusal, Unreadable};
use crate::update::baseline::{Baseline, Comparison, Names, Present};
use crate::update::canary::{Canaries, CanaryCheck};
use crate::update::lifecycle::{Objection, OwnNode};
use crate::update::survey::{OptionalRead, Survey};

pub struct Facts {
    pub health: healthy::Facts,
    /// `None` if the Node is absent or could not be read.
    pub own: Option<OwnNode>,
    /// From the record that the run began with, as is `evicted_dns`.
    pub baseline: Result<Option<Baseline>, Unreadable>,
    pub evicted_dns: bool,
    pub is_on_the_node: bool,
    /// Whether the pods could be read. They are in `health`.
    pub pods: OptionalRead<()>,
    pub survey: Survey,
}

impl Facts {
    /// None, if they could not be read.
    pub fn pods(&self) -> &[Pod] {
        self.health
            .pods
            .as_ref()
            .and_then(|pods| pods.as_deref().ok())
            .unwrap_or_default()
    }

    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref().ok()?.as_ref()
    }

    fn has_our_cordon(&self) -> bool {
        self.own.as_ref().is_some_and(|own| own.state.has_our_cordon())
    }

    /// The Node without our own cordon, which never blocks.
    fn judged_node(&self) -> Option<Node> {
        let mut node = self.own.as_ref()?.node.clone();
        if self.has_our_cordon() {
            node.is_cordoned = false;
            node.taints.retain(|taint| taint.key != Taint::CORDON);
        }
        Some(node)
    }
}

#[derive(Clone, Copy)]
pub struct Verdict<'a> {
    pub options: &'a Options,
    pub canaries: &'a Canaries,
    pub facts: &'a Facts,
}

impl Verdict<'_> {
    /// All that `wait` asks.
    fn health(self) -> Assessment {
        let node = self.facts.health.node.clone().map(|_| self.facts.judged_node());
        healthy::assess(&self.options.wait, &self.facts.health, &node)
    }

    /// Whether the node itself reads healthy, with a live kubelet behind that, whatever its pods do.
    pub fn is_healthy(self) -> bool {
        self.health()
            .findings
            .iter()
            .all(|finding| !finding.blocks() || finding.check == Check::Pod)
    }

    /// Whether to lift our cordon before the verdict. Pods are never let onto a node that is known to be bad.
    pub fn may_open_for_pods(self) -> bool {
        let facts = self.facts;
        if !facts.has_our_cordon() || facts.baseline.is_err() || facts.pods.seen().is_none() || !self.is_healthy() {
            return false;
        }
        // Such an operator may be what brings back a device or a driver, so those are not asked for first.
        if self.options.uncordon_early {
            return true;
        }
        let counted = facts.baseline().zip(facts.survey.census.seen());
        let is_awaited = (facts.evicted_dns && facts.survey.shows_dns_down())
            || counted.is_some_and(|(had, census)| had.workloads.waits_for_node(census));
        let lacks_only_pods = |comparison: Comparison<'_>| {
            facts
                .baseline()
                .is_none_or(|had| had.lacks_only_pods_or_probes(&comparison))
        };
        is_awaited && self.with_comparison(lacks_only_pods) == Some(true)
    }

    pub fn assess(self) -> Assessment {
        let mut out = self.health();
        let Some(own) = &self.facts.own else { return out };
        if own.objection.is_none() {
            // This run lifts the halt or renews it, and says so.
            out.findings.retain(|finding| finding.check != Check::Halt);
        }
        match &own.objection {
            Some(Objection::Refusal(refusal @ Refusal::OtherOwner(_))) => {
                out.add(refusal.finding().into_note());
                return out;
            }
            Some(Objection::Refusal(refusal)) => out.add(refusal.finding().into_note()),
            Some(Objection::OtherMachine(finding)) => {
                out.add(finding.clone());
                return out;
            }
            None => {}
        }
        if own.objection.is_none() && own.state.is_halted_by_drain() {
            out.add(Refusal::HaltedByDrain.finding());
            return out;
        }
        if let Err(why) = self.facts.baseline {
            out.add(own.refusal_finding(&Refusal::Unreadable(why)));
            return out;
        }
        if own.state.is_from_copy {
            let detail = "the Node was registered anew, so the copy of its record is used";
            out.add(Finding::new(Check::Record, "copy", State::Note, detail));
        }
        self.with_comparison(|comparison| self.compare(comparison, &mut out));
        if own.state.cordon == Some(CordonOwner::Us) && !self.options.uncordon_early {
            suggest_uncordon_early(&mut out);
        }
        out
    }

    fn compare(self, comparison: Comparison<'_>, out: &mut Assessment) {
        let baseline = self.facts.baseline();
        self.facts
            .survey
            .dns_is_down
            .value_or_report(Check::Loss, "DNS's Endpoints", out);
        let canaries = CanaryCheck {
            comparison: &comparison,
            baseline,
            canaries: self.canaries,
        }
        .judge(out);
        match baseline {
            Some(baseline) => baseline.compare(
                &Comparison {
                    canaries: &canaries,
                    ..comparison
                },
                out,
            ),
            None => out.add(Finding::new(
                Check::Record,
                "baseline",
                State::Note,
                "none, since no pre-stop has recorded one, so nothing is compared",
            )),
        }
    }

    /// `None` if there is no Node to compare.
    fn with_comparison<T>(self, work: impl FnOnce(Comparison<'_>) -> T) -> Option<T> {
        let (facts, options) = (self.facts, self.options);
        let (node, state) = (facts.judged_node()?, &facts.own.as_ref()?.state);
        let present = Present {
            node: &node,
            pods: facts.pods.map(|()| facts.pods()),
            survey: &facts.survey,
            is_on_the_node: facts.is_on_the_node,
            ignores_workloads: false,
            now: facts.health.now,
        };
        let is_lifted = state.has_our_cordon() && state.readable_record().is_some_and(|record| record.cordon_is_lifted);
        Some(work(Comparison {
            present: &present,
            accepted: &options.accepted,
            taken: facts.baseline().map_or("", Baseline::taken),
            rules: &options.wait.rules,
            expect_uncordon: options.expect_uncordon,
            // Behind somebody else's cordon, a DNS pod that we evicted cannot come back whatever this node does.
            dns_must_answer: is_lifted || (facts.evicted_dns && state.cordon != Some(CordonOwner::SomebodyElse)),
            canaries: &Names::new(),
        }))
    }
}

/// For a comparison that fails behind our cordon.
fn suggest_uncordon_early(out: &mut Assessment) {
    let is_loss = |finding: &&mut Finding| finding.check == Check::Loss && finding.state == State::Fail;
    if let Some(step) = out
        .findings
        .iter_mut()
        .find(is_loss)
        .and_then(|finding| finding.next_step.as_mut())
    {
        step.push_str("; if what provides it does nothing on a cordoned node, add --uncordon-early");
    }
}
