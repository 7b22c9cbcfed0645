//! What `status` says of one node.

use crate::api::{Node, timestamp};
use crate::engine::{Check, Finding};
use crate::fleet::park_advice::park_advice;
use crate::state::{CordonOwner, NodeState, Phase, Refusal, Suspect, halt_time_and_reason};
use crate::text;
use std::time::{Duration, SystemTime};

/// How far a node's clock may be ahead of this machine's. A time that is further ahead dates nothing.
const CLOCK_SLACK: Duration = Duration::from_secs(300);

pub struct Row {
    pub name: String,
    pub phase: Phase,
    /// In RFC 3339, and how long ago that was.
    pub since: Option<(String, Duration)>,
    pub is_stuck: bool,
    /// `None` if its record cannot be read.
    pub holds_turn: Option<bool>,
    pub cordon: Option<CordonOwner>,
    pub reason: String,
    pub next_step: String,
}

impl Row {
    /// `None` for a node that is idle.
    pub fn of(node: &Node, stuck_after: Duration, now: SystemTime) -> Option<Self> {
        let state = NodeState::of(node);
        let (phase, record) = (state.phase(), state.readable_record());
        let halt = node.halt.as_deref().map(halt_time_and_reason);
        let time = match phase {
            Phase::Idle => return None,
            Phase::Updating => {
                record.and_then(|record| record.turn.clone().or_else(|| record.baseline.as_ref()?.taken()))
            }
            Phase::Halted => halt.and_then(|(time, _)| time).map(str::to_owned),
            Phase::Parked => record.and_then(|record| Some(record.parked.as_ref()?.since.clone())),
            Phase::Leaving => state.leaving().map(|mark| mark.since.clone()),
            Phase::Unreadable => None,
        };
        let age = |time: SystemTime| now.duration_since(time).unwrap_or_default();
        let since = time
            .as_deref()
            .and_then(timestamp)
            .filter(|time| *time <= now + CLOCK_SLACK)
            .map(|time| (text::time(time), age(time)));
        // An update of unknown age cannot be shown to be recent.
        let is_stuck = phase == Phase::Updating && since.as_ref().is_none_or(|(_, age)| *age > stuck_after);
        let name = text::shell_word(&node.name);
        let park = |is_halted: bool| park_advice(&node.name, is_halted, node.is_silent());
        let judge_again = if state.is_halted_by_drain() {
            format!("mend the node that this names, and repeat pre-stop on {name}")
        } else if node.is_silent() {
            format!("bring it back and run node-gate post-start on it, or kubectl delete node {name}")
        } else {
            format!("once it is mended, run node-gate post-start on {name}")
        };
        let halted_for = halt.map(|(_, reason)| text::quote(reason));
        let suspect = record.and_then(|record| record.suspects.first());
        let (reason, next_step) = match (phase, &state.record) {
            (Phase::Updating, _) if let Some(Suspect { node, workload, .. }) = suspect => (
                format!(
                    "{} fails on {1}, so {1} is the suspect",
                    text::quote(workload),
                    text::quote(node)
                ),
                format!(
                    "keep new pods off the suspect: kubectl cordon {}",
                    text::shell_word(node)
                ),
            ),
            (_, Err(why)) => {
                let finding = Refusal::Unreadable(*why).finding();
                (
                    finding.detail,
                    format!("on {name}, {}", finding.next_step.unwrap_or_default()),
                )
            }
            (Phase::Halted, _) if state.may_be_stopping() && !node.is_silent() => (
                halted_for.unwrap_or_default(),
                format!("a new update has begun on it, so wait; if nothing will finish that: {judge_again}"),
            ),
            (Phase::Halted, _) => (
                halted_for.unwrap_or_default(),
                format!("{judge_again}; or, {}", park(true)),
            ),
            (Phase::Parked, _) => (halted_for.unwrap_or(progress(node).into()), judge_again),
            (Phase::Leaving, _) => (
                "it goes for good".into(),
                format!("once its machine is gone: kubectl delete node {name}"),
            ),
            _ if !is_stuck && node.is_ready() => (progress(node).into(), "wait for its update to finish".into()),
            _ if !is_stuck => (
                progress(node).into(),
                format!("wait for its update to finish; or, {}", park(false)),
            ),
            _ => (
                format!("stuck: {}", progress(node)),
                if node.is_ready() {
                    format!("if nothing will finish its update, run node-gate post-start on {name}")
                } else {
                    format!("bring it back, and run node-gate post-start on it; or, {}", park(false))
                },
            ),
        };
        Some(Self {
            name: text::quote(&node.name),
            phase,
            since,
            is_stuck,
            holds_turn: state.record.is_ok().then(|| state.holds_turn()),
            cordon: state.cordon,
            reason,
            next_step: text::clean(&next_step),
        })
    }

    pub fn of_relapse(name: &str, relapse: &Finding) -> Self {
        Self {
            name: text::quote(name),
            phase: Phase::Halted,
            since: None,
            is_stuck: false,
            holds_turn: Some(false),
            cordon: None,
            reason: format!("relapsed: {}", relapse.detail),
            next_step: text::clean(&format!("mend it; or, {}", park_advice(name, true, false))),
        }
    }

    /// The finding that makes the exit code 1, if this node needs a person.
    pub fn alarm(&self) -> Option<Finding> {
        let (check, brief) = match self.phase {
            Phase::Halted => (Check::Halt, "halted"),
            Phase::Unreadable => (Check::Record, "unreadable"),
            Phase::Updating if self.is_stuck => (Check::Record, "updating for longer than --stuck-after"),
            _ => return None,
        };
        let finding = check.fail(self.phase.word(), &self.reason);
        Some(finding.brief(brief).next_step(&self.next_step).on(&self.name))
    }
}

fn progress(node: &Node) -> &'static str {
    if node.is_ready() {
        "it is Ready, and no post-start has passed yet"
    } else {
        "it is not Ready, and no post-start has passed yet"
    }
}
