//! The steps of an update, and the patch that each makes of a Node.

use super::halt;
use super::next_state::NextState;
use super::node_state::{NodeState, Phase};
use super::patch::Patch;
use super::refusal::Refusal;
use super::run::Run;
use super::stored_baseline::StoredBaseline;

#[derive(Clone, Debug)]
pub enum Step {
    /// Asks for a turn, at this time. Other nodes count it from here on.
    TakeTurn(String),
    /// A list that showed the turn has also shown that there is room for it.
    ConfirmTurn,
    /// Gives up a turn that was never confirmed. One that was stays, since the node may have gone on it.
    WithdrawTurn,
    Record(Recording),
    /// Sets our cordon again if it has been lifted, so that a bad node stays empty.
    Cordon,
    /// Lifts our cordon before the verdict, for pods that can run nowhere else.
    OpenForPods,
    /// Keeps the record, the turn and our cordon, and notes this text on the Node.
    Halt(String),
    /// For a drain whose replacements fail elsewhere. This node is sound, so it gets its pods back, and keeps its turn.
    HaltDrain(String),
    /// A drain has passed, which ends the halt of an earlier one.
    FinishDrain(Recording),
    /// Lets the others go on without this node. It gives up its turn, and keeps its baseline, halt and cordon.
    Park {
        since: String,
        is_down: bool,
    },
    /// Marks the node, at this time, as one that goes for good. That takes the place of its turn, halt and baseline.
    Leave(String),
    /// Takes back what this run did, and leaves what an earlier run or anybody else did.
    Undo {
        /// Pods that the drain evicted are not back, and the next try has to know of them.
        keeps_baseline: bool,
    },
    /// Removes all that is ours.
    HandBack,
    /// The same for a node that failed under `--warn-only`, unless a halt or a parking stands. That was not only a trial.
    HandBackAfterWarning,
    /// The same, whichever run or owner it belongs to.
    Reset,
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub baseline: Option<StoredBaseline>,
    /// The same write then cordons the node.
    pub drains: bool,
    pub evicts_dns: bool,
    pub is_leaving: bool,
}

/// The only source of patches to the Node. `None` means that it is already so.
pub fn patch_for(state: &NodeState, step: &Step, run: &Run) -> Result<Option<Patch>, Refusal> {
    let step = match step {
        Step::HandBackAfterWarning if state.is_halted() || state.phase() == Phase::Parked => &Step::Cordon,
        Step::HandBackAfterWarning => &Step::HandBack,
        step => step,
    };
    let is_hand_back = matches!(step, Step::HandBack | Step::Reset);
    if let Some(refusal) = run.refusal(state).filter(|_| !matches!(step, Step::Reset)) {
        return Err(refusal);
    }
    let mut next = NextState::of(state);
    match (step, state.record.as_ref().err()) {
        (Step::HandBack | Step::Halt(_), _) if state.is_halted_by_drain() => return Err(Refusal::HaltedByDrain),
        (Step::HandBack | Step::HandBackAfterWarning | Step::Reset, _) => next.hand_back(),
        // A node that has passed is never halted, whatever became of the hand-back.
        (Step::Halt(_), _) if run.may_have_handed_back() => next.cordon(),
        (Step::Halt(text), _) => {
            next.cordon();
            next.halt = Some(halt::renewed(next.halt.as_deref(), text));
            if let Some(record) = &mut next.record {
                // A node that has been started again is not leaving, and its halt has to count.
                record.leaving = None;
                (record.halted_by_drain, record.turn_follows_halt) = (false, false);
            }
        }
        (_, Some(why)) => return Err(Refusal::Unreadable(*why)),
        (Step::TakeTurn(time), _) => next.take_turn(time, run),
        (Step::ConfirmTurn, _) => next.confirm_turn(run),
        (Step::WithdrawTurn, _) => next.withdraw_turn(run),
        (Step::Record(recording), _) => next.record(recording, run)?,
        (Step::Cordon, _) => next.cordon(),
        (Step::OpenForPods, _) => next.open_for_pods(),
        (Step::FinishDrain(recording), _) => {
            next.record(recording, run)?;
            if std::mem::take(&mut next.sign(run).halted_by_drain) {
                next.halt = None;
            }
        }
        // A node that post-start has halted is bad itself, and has to keep that halt and its cordon.
        (Step::HaltDrain(_), _) if state.is_halted() && !state.is_halted_by_drain() => next.undo(run, true),
        (Step::HaltDrain(text), _) => next.halt_drain(text, run),
        (Step::Park { is_down: false, .. }, _) if state.may_be_stopping() => {
            return Err(Refusal::MayBeStopping);
        }
        (Step::Park { since, .. }, _) => next.park(since),
        (Step::Leave(since), _) => next.leave(since, run),
        (Step::Undo { keeps_baseline }, _) => next.undo(run, *keeps_baseline),
    }
    let patch = Patch {
        resource_version: state.resource_version.clone(),
        from: state.fields.clone(),
        to: next.into_fields(),
        is_hand_back,
    };
    Ok((patch.to != patch.from).then_some(patch))
}
