//! What `post-start` makes of one reading: the node is healthy, has what it had, and can start a pod.

use super::options::Options;
use super::snapshot::RestoredSnapshot;
use crate::api::{Node, Taint};
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::{halt, healthy, node};
use crate::state::{CordonOwner, LastPass, Refusal};
use crate::update::baseline::{Baseline, Comparison, Names, NodeSnapshot};
use crate::update::canary::{Canaries, CanaryCheck};
use crate::update::lifecycle::OwnNode;
use std::time::Duration;

/// The scheduler tries a pod that it has refused again within 10 s of a change to a Node.
const TIME_TO_SCHEDULE: Duration = Duration::from_secs(13);

/// What a reading allows.
#[derive(Default)]
pub struct NextSteps {
    /// The node itself reads healthy, whatever its pods do, so its canary can be replaced.
    pub replaces_canary: bool,
    /// Our cordon may be lifted before the verdict. Pods are never let onto a node that is known to be bad.
    pub opens_for_pods: bool,
    /// What the hand-back leaves, if this reading passes.
    pub last_pass: Option<LastPass>,
}

pub fn judge(options: &Options, canaries: &Canaries, snapshot: &RestoredSnapshot, out: &mut Assessment) -> NextSteps {
    let Some(own) = &snapshot.own else {
        healthy::judge(&options.wait, &snapshot.health, &snapshot.health.node, out);
        return NextSteps::default();
    };
    let node = without_our_cordon(own);
    healthy::judge(&options.wait, &snapshot.health, &Ok(Some(node.clone())), out);
    let pods = snapshot.pods();
    let is_healthy = out
        .findings
        .iter()
        .all(|finding| !finding.blocks() || matches!(finding.check, Check::Pod | Check::Command));
    let is_ready_for_pods = is_healthy && pods.seen().is_some();
    let (expected, survey, rules) = (&snapshot.expected, &snapshot.survey, &options.wait.rules);
    let is_compared = judge_record(own, snapshot, out);
    let baseline = expected.baseline().filter(|_| is_compared);
    if baseline.is_none() {
        out.findings.extend(node::notes_on_scheduling(rules, &node));
    }
    if !is_compared {
        return NextSteps::default();
    }

    let state = &own.state;
    let is_lifted = state.has_our_cordon() && state.readable_record().is_some_and(|record| record.cordon_is_lifted);
    let mut comparison = Comparison {
        present: &NodeSnapshot {
            node: &node,
            pods,
            survey,
            is_on_the_node: expected.is_on_the_node,
            ignores_workloads: false,
            now: snapshot.health.now,
        },
        accepted: &options.accepted,
        taken: baseline.map_or("", |baseline| &baseline.taken),
        rules,
        expect_uncordon: options.expect_uncordon,
        // Behind somebody else's cordon, a DNS pod that we evicted cannot come back whatever this node does.
        dns_must_answer: is_lifted || (expected.evicted_dns && state.cordon != Some(CordonOwner::SomebodyElse)),
        has_been_open_to_pods: snapshot.open_for >= TIME_TO_SCHEDULE,
        canaries: Names::new(),
    };
    survey.dns_is_down.value_or_report(Check::Loss, "DNS's Endpoints", out);
    let canary_check = CanaryCheck {
        comparison: &comparison,
        baseline,
        canaries,
        is_due: is_ready_for_pods,
    };
    comparison.canaries = canary_check.judge(out);
    let lacks_only_pods = match baseline {
        Some(baseline) => baseline.compare(&comparison, out),
        None => {
            let detail = "none, since no pre-stop has recorded one, so nothing is compared";
            out.add(Check::Record.note("baseline", detail));
            true
        }
    };

    let has_loss = out
        .findings
        .iter()
        .any(|finding| matches!(finding.check, Check::Loss | Check::Command) && finding.state == State::Fail);
    if has_loss && state.cordon == Some(CordonOwner::Us) && !options.uncordon_early {
        let note = Check::Cordon.note("our cordon", "it stands until the node passes");
        out.add(note.next_step("if what it waits for cannot come to a cordoned node, add --uncordon-early"));
    }
    let pods_wait_for_node = (expected.evicted_dns && survey.shows_dns_down())
        || baseline.is_some_and(|had| had.workloads.waits_for_node(&survey.workloads));
    // With --uncordon-early, an operator's pod may be what brings back a device, so devices are not asked for first.
    let is_wanted_open = options.uncordon_early || (pods_wait_for_node && lacks_only_pods);
    NextSteps {
        last_pass: out.is_clear().then(|| Baseline::last_pass(comparison.present)),
        replaces_canary: is_ready_for_pods,
        opens_for_pods: state.has_our_cordon() && is_ready_for_pods && is_wanted_open,
    }
}

/// Our own cordon never blocks.
fn without_our_cordon(own: &OwnNode) -> Node {
    let mut node = own.node.clone();
    if own.state.has_our_cordon() {
        node.is_cordoned = false;
        node.taints.retain(|taint| taint.key != Taint::CORDON);
    }
    node
}

/// Returns whether the record lets this run go on to the canary and the comparison.
fn judge_record(own: &OwnNode, snapshot: &RestoredSnapshot, out: &mut Assessment) -> bool {
    if own.objection.is_some() {
        // Otherwise this run lifts the halt or renews it, and says so.
        out.findings
            .extend(halt::judge(&own.node, snapshot.health.now).map(Finding::into_note));
    }
    if let Some(refusal @ (Refusal::Overtaken | Refusal::OtherOwner(_))) = &own.objection {
        out.add(refusal.finding().into_note());
    }
    let obstacle = match (&own.objection, &snapshot.expected.baseline) {
        (Some(Refusal::OtherOwner(_)), _) => return false,
        (Some(refusal @ Refusal::OtherMachine(_)), _) => refusal.finding(),
        (None, _) if own.state.is_halted_by_drain() => Refusal::HaltedByDrain.finding(),
        (_, Err(why)) => own.refusal_finding(&Refusal::Unreadable(*why)),
        (_, Ok(_)) => {
            if own.state.is_from_copy {
                let detail = "the Node was registered anew, so the copy of its record is used";
                out.add(Check::Record.note("copy", detail));
            }
            return true;
        }
    };
    out.add(obstacle);
    false
}
