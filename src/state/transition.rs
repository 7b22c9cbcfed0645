//! The patch that each step makes of a Node.

use super::halt;
use super::next_state::NextState;
use super::node_state::{NodeState, Phase};
use super::patch::Patch;
use super::refusal::Refusal;
use super::run::Run;
use super::step::Step;

/// The only source of patches to the Node. `None` means that it is already so.
pub fn patch_for(state: &NodeState, step: &Step, run: &Run) -> Result<Option<Patch>, Refusal> {
    let is_out = state.is_halted() || state.phase() == Phase::Parked;
    let is_hand_back = match step {
        Step::HandBackAfterWarning => !is_out,
        step => matches!(step, Step::HandBack(_) | Step::Reset),
    };
    if let Some(refusal) = run.refusal(state).filter(|_| !matches!(step, Step::Reset)) {
        return Err(refusal);
    }
    let mut next = NextState::of(state);
    match (step, state.record.as_ref().err()) {
        (Step::HandBack(_) | Step::Halt(_), _) if state.is_halted_by_drain() => return Err(Refusal::HaltedByDrain),
        (Step::HandBack(pass), _) => next.pass(pass.as_ref()),
        (Step::HandBackAfterWarning, _) if !is_out => next.pass(None),
        (Step::Reset, _) => next.reset(),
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
        (Step::Cordon | Step::HandBackAfterWarning, _) => next.cordon(),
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
