//! The report's words for each step's write.

use crate::engine::{Check, Finding, State, Write};
use crate::fault::{Fault, Kind};
use crate::state::{NodeState, Patch, Step};

const RUN_RESET: &str = "the node may keep our cordon, turn and record; to remove them, run node-gate reset";

pub const TURN: Write = Write::new(Check::Turn, "turn", "taken");
const WITHDRAWAL: Write = Write::new(
    Check::Turn,
    "withdrawal",
    "the turn was given up, since it was not granted",
);
pub const RECORD: Write = Write::new(Check::Record, "record", "written");
const CORDON: Write = Write::new(Check::Cordon, "cordon", "brought up to date");
const UNCORDON: Write = Write::new(
    Check::Cordon,
    "uncordon",
    "lifted before the verdict, so that pods can come back",
);
const HALT: Write = Write::new(Check::Halt, "halt", "the rollout is halted at this node")
    .followed_by("once it is mended, or if it was only slow, a second post-start lifts the halt; or, to let a fix or a rollback through, run: node-gate park");
pub const PARK: Write = Write::new(Check::Record, "park", "marked as parked");
const LEAVE: Write = Write::new(Check::Record, "leaving", "marked on the Node");
const UNDO: Write = Write::new(Check::Record, "undo", "this run's changes were taken back").or_else(RUN_RESET);
pub const HAND_BACK: Write = Write::new(Check::Record, "hand-back", "removed").or_else(RUN_RESET);

pub fn write_of(step: &Step) -> Write {
    match step {
        Step::TakeTurn(_) | Step::ConfirmTurn => TURN,
        Step::WithdrawTurn => WITHDRAWAL,
        Step::Record(_) | Step::FinishDrain(_) => RECORD,
        Step::Cordon => CORDON,
        Step::OpenForPods => UNCORDON,
        Step::Halt(_) | Step::HaltDrain(_) => HALT,
        Step::Park { .. } => PARK,
        Step::Leave(_) => LEAVE,
        Step::Undo { .. } => UNDO,
        Step::HandBack(_) | Step::HandBackAfterWarning | Step::Reset => HAND_BACK,
    }
}

/// What the patch changes, where the write's own words do not say that.
pub fn target_of(step: &Step, state: &NodeState, patch: &Patch) -> String {
    match write_of(step) {
        RECORD if patch.cordons() => "and the node cordoned".into(),
        PARK if patch.cordons() => "and cordoned".into(),
        HALT if patch.uncordons() => "and its cordon lifted, so that it takes pods again".into(),
        UNDO if matches!(step, Step::Undo { keeps_baseline: true }) => {
            "but for the record of the pods that are not back".into()
        }
        CORDON if patch.cordons() => "by setting ours again".into(),
        CORDON => "by leaving it to whoever has set it since".into(),
        HAND_BACK => {
            let parts = [
                (patch.uncordons(), "our cordon"),
                (!matches!(state.record, Ok(None)), "the record"),
                (state.holds_turn(), "the turn"),
                (state.is_halted(), "the halt"),
                (patch.removes_last_pass(), "the note of its last pass"),
            ];
            let removed: Vec<&str> = parts
                .into_iter()
                .filter(|(is_there, _)| *is_there)
                .map(|(_, part)| part)
                .collect();
            removed.join(", ")
        }
        _ => String::new(),
    }
}

/// The finding that blocks while a step's write fails.
pub fn failure(step: &Step, fault: &Fault) -> Finding {
    let finding = write_of(step).failure(fault);
    let is_refused = !fault.is_passing();
    match step {
        Step::HandBack(_) | Step::Reset if fault.kind == Kind::Unanswered => {
            finding.brief(format!("its hand-back is not confirmed: {}", fault.cause))
        }
        // The node was seen, and it stays out of the rollout.
        Step::HandBack(_) | Step::Reset => Finding {
            state: State::Fail,
            ..finding.brief(format!("cannot hand back: {}", fault.cause))
        },
        // This is no blindness that a hook could let pass: the node has not got its turn, or cannot be drained.
        Step::TakeTurn(_) | Step::ConfirmTurn | Step::Park { .. } if is_refused => Finding {
            state: State::Fail,
            ..finding
        },
        Step::Record(recording) | Step::FinishDrain(recording) if is_refused && recording.drains => Finding {
            state: State::Fail,
            ..finding
        },
        _ => finding,
    }
}
