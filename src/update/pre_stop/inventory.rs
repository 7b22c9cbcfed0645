//! What the node has is known, and nothing stands against recording it.

use super::options::Options;
use crate::api::{NodeName, Pod};
use crate::engine::{Assessment, Check, Context, Finding, Stage};
use crate::fault::Fault;
use crate::health::registration::{self, NodeOfThisMachine};
use crate::health::{node, this_machine};
use crate::host;
use crate::state::{LastPass, Recording, Refusal, Step, StoredBaseline, Unreadable};
use crate::text;
use crate::update::baseline::{self, Baseline, NodeSnapshot};
use crate::update::lifecycle::{Lifecycle, OwnNode};
use crate::update::survey::{Needs, OptionalRead, Survey, SurveyReader};
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Takes the baseline and writes nothing, so that a drain can look ahead before a turn is taken for it.
    LookAhead,
    /// Records the node before anything that could keep it from being recorded, and does not cordon it.
    RecordOnly,
    /// Records the node once it has its turn, and cordons it if it is to be drained.
    Record,
    /// The same for a dry run, which has no turn.
    Preview,
    /// Looks once more after a drain. If DNS has fallen silent by then, that is not the update's doing.
    AfterMovingDns,
}

pub struct Inventory<'a> {
    options: &'a Options,
    lifecycle: &'a Lifecycle,
    purpose: Purpose,
    survey_reader: SurveyReader,
}

pub enum InventorySnapshot {
    NoNode(NodeName, NodeOfThisMachine),
    Found(Box<NodeInventory>),
}

/// The write that a reading calls for, and the baseline that it holds. A node that leaves for good keeps none.
pub struct RecordPlan {
    pub step: Step,
    pub baseline: Option<Baseline>,
    /// The record would pass its limit, which no later reading can mend.
    pub is_refused: bool,
}

pub struct NodeInventory {
    pub own: OwnNode,
    now: SystemTime,
    is_on_the_node: bool,
    ignores_workloads: bool,
    pods: Option<Result<Vec<Pod>, Fault>>,
    survey: Survey,
}

impl NodeInventory {
    fn present(&self) -> NodeSnapshot<'_> {
        NodeSnapshot {
            node: &self.own.node,
            pods: OptionalRead::of_list(&self.pods),
            survey: &self.survey,
            is_on_the_node: self.is_on_the_node,
            ignores_workloads: self.ignores_workloads,
            now: self.now,
        }
    }

    pub fn does_dns_answer(&self) -> bool {
        self.survey.does_dns_answer()
    }

    fn earlier_baseline(&self) -> Result<Option<Baseline>, Unreadable> {
        Baseline::of(self.own.state.record.as_ref().map_err(|why| *why)?.as_ref())
    }
}

impl<'a> Inventory<'a> {
    pub fn new(options: &'a Options, lifecycle: &'a Lifecycle, purpose: Purpose) -> Self {
        Self {
            options,
            lifecycle,
            purpose,
            survey_reader: SurveyReader::default(),
        }
    }

    fn drains(&self) -> bool {
        self.options.drain.is_wanted && self.purpose != Purpose::RecordOnly
    }

    /// A node that leaves keeps one only until its drain has passed, since that may fail, and then the node stays.
    fn keeps_baseline(&self) -> bool {
        !self.options.leaving || self.drains()
    }

    /// Whether all that a baseline is taken from has to be read.
    fn takes_baseline(&self, own: &OwnNode) -> bool {
        let has_baseline = own
            .state
            .readable_record()
            .is_some_and(|record| record.baseline.is_some());
        self.keeps_baseline() && !(has_baseline && own.state.is_halted())
    }

    fn step(&self, found: &NodeInventory, baseline: Option<&Baseline>) -> Step {
        if !self.keeps_baseline() {
            return Step::Leave(text::time(found.now));
        }
        // The pods' labels may not say that they are DNS, and only here is the DNS Service at hand.
        let is_evicted = |pod: &Pod| self.drains() && self.options.drain.takes(pod);
        Step::Record(Recording {
            is_leaving: self.options.leaving,
            suspects: None,
            baseline: baseline.and_then(StoredBaseline::new),
            drains: self.drains(),
            evicts_dns: found
                .present()
                .all_pods()
                .iter()
                .any(|pod| found.survey.is_dns_pod(pod) && is_evicted(pod)),
        })
    }

    fn judge_record(&self, found: &NodeInventory, out: &mut Assessment) -> Result<RecordPlan, Unreadable> {
        let (earlier, state) = (found.earlier_baseline()?, &found.own.state);
        let kept_note = earlier
            .as_ref()
            .filter(|_| self.keeps_baseline() && self.purpose != Purpose::AfterMovingDns)
            .map(|earlier| earlier.kept_note(found.now));
        let mut baseline = self
            .keeps_baseline()
            .then(|| Baseline::updated(earlier, &found.present(), state.is_halted()));
        if let (Some(baseline), Purpose::AfterMovingDns) = (&mut baseline, self.purpose) {
            baseline.note_dns_after_drain(&found.present());
        }
        let step = self.step(found, baseline.as_ref());
        let refusal = self.lifecycle.refusal(&found.own, &step);
        // The answer to the write that marked it may have been lost.
        let has_left = state.leaving().is_some() && self.lifecycle.run().has_signed(state);
        if self.options.take_turn && self.purpose == Purpose::Record && !state.holds_turn() && !has_left {
            out.add(
                Check::Turn
                    .fail("turn", "its turn was removed meanwhile")
                    .next_step("ask again"),
            );
        }
        if self.takes_baseline(&found.own) {
            baseline::report_left_out(&found.present(), out);
        }
        if let Some(note) = kept_note {
            // After a halt, that baseline is what holds the fix to account. Behind our cordon, it is this update's own.
            out.add(if state.is_halted() || state.has_our_cordon() {
                note
            } else {
                note.next_step("only if what it has lost since is meant: run node-gate reset first")
            });
        }
        out.findings.extend(refusal.as_ref().map(Refusal::finding));
        Ok(RecordPlan {
            step,
            baseline,
            is_refused: refusal.is_some(),
        })
    }

    /// `post-start` holds a node to the health rules, whatever it was like before.
    fn warn_of_conditions(&self, found: &NodeInventory, out: &mut Assessment) {
        let findings = node::judge_machine(&self.options.can_stop.rules, &found.own.node, found.now);
        let is_alarm = |finding: &Finding| finding.blocks() && finding.check == Check::Condition;
        for alarm in findings
            .into_iter()
            .filter(|it| is_alarm(it) && found.own.node.is_ready() && !self.options.leaving)
        {
            let detail = format!("{}; post-start will fail unless the update clears it", alarm.detail);
            let step = format!(
                "if it does not matter, give post-start --ignore {}",
                text::shell_word(&alarm.subject)
            );
            out.add(Check::Condition.note(&alarm.subject, detail).next_step(step));
        }
    }
}

impl Stage for Inventory<'_> {
    type Snapshot = InventorySnapshot;
    /// `None` where there is nothing that this run may write.
    type Plan = Option<RecordPlan>;

    async fn read(&mut self, cx: &Context) -> Result<InventorySnapshot, Fault> {
        let name = cx.name().await?;
        let Some(mut own) = self.lifecycle.read(cx).await? else {
            return Ok(InventorySnapshot::NoNode(name, this_machine::find_by_boot_id(cx).await));
        };
        let (takes_baseline, is_on_the_node) = (self.takes_baseline(&own), host::is(&own.node));
        let (mut pods, mut survey) = (None, Survey::default());
        if own.objection.is_none() && (takes_baseline || self.drains()) {
            let needs = if takes_baseline { Needs::ALL } else { Needs::default() };
            let read_survey = self.survey_reader.read(
                cx,
                &name.name,
                Some(&own.node),
                needs.with_probes_only_if(is_on_the_node),
            );
            let (listed, surveyed) = cx
                .cluster
                .side_by_side(cx.cluster.pods_on(&name.name), read_survey)
                .await;
            (pods, survey) = (Some(listed), surveyed);
            // The write is conditional on the Node, so that is read last as well.
            own = self
                .lifecycle
                .read(cx)
                .await?
                .ok_or_else(|| Fault::new("its Node was deleted during the reading"))?;
        }
        Ok(InventorySnapshot::Found(Box::new(NodeInventory {
            own,
            now: host::now(),
            is_on_the_node,
            ignores_workloads: self.options.ignore_workloads,
            pods,
            survey,
        })))
    }

    fn judge(&self, snapshot: &InventorySnapshot, out: &mut Assessment) -> Option<RecordPlan> {
        let found = match snapshot {
            InventorySnapshot::NoNode(name, found_name) => {
                out.add(registration::absent(name, found_name));
                return None;
            }
            InventorySnapshot::Found(found) => found,
        };
        if let Some(objection) = &found.own.objection {
            // With nothing asked but a record, the node has one, and may stop.
            let is_harmless =
                matches!(objection, Refusal::OtherOwner(_)) && !self.options.take_turn && !self.options.drain.is_wanted;
            out.add(if is_harmless {
                objection.finding().into_note()
            } else {
                objection.finding()
            });
            return None;
        }
        match &found.pods {
            // A drain cannot do without them.
            Some(Err(fault)) if self.drains() => out.add(Check::Drain.unseen("pods", fault)),
            _ => _ = found.present().pods.value_or_report(Check::Drain, "pods", out),
        }
        self.warn_of_conditions(found, out);
        out.findings.extend(LastPass::note_if_damaged(&found.own.node));
        let plan = self.judge_record(found, out);
        plan.inspect_err(|why| out.add(found.own.refusal_finding(&Refusal::Unreadable(*why))))
            .ok()
    }
}
