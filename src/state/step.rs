//! The steps of an update, and the patch that each makes of a Node.

use super::node_state::{CordonOwner, NodeState};
use super::patch::{NodeFields, Patch};
use super::record::{Record, SIZE_LIMIT};
use super::refusal::Refusal;
use super::run::Run;
use super::stored_baseline::StoredBaseline;
use crate::text;
use std::time::SystemTime;

/// What a step may add to a record whose size has been accepted: a turn, an owner's name, and the like.
const ROOM_TO_GROW: usize = 512;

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
    /// Takes back what this run did, and leaves what an earlier run or anybody else did.
    Undo {
        /// Pods that the drain evicted are not back, and the next try has to know of them.
        keeps_baseline: bool,
    },
    /// Removes all that is ours.
    HandBack,
    /// The same, whichever run or owner it belongs to.
    Reset,
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// `None` for a node that leaves for good.
    pub baseline: Option<StoredBaseline>,
    /// The same write then cordons the node.
    pub drains: bool,
    pub evicts_dns: bool,
}

/// The only source of patches to the Node. `None` means that it is already so.
pub fn patch_for(state: &NodeState, step: &Step, run: &Run) -> Result<Option<Patch>, Refusal> {
    let is_hand_back = matches!(step, Step::HandBack | Step::Reset);
    if let Some(refusal) = run.refusal(state).filter(|_| !matches!(step, Step::Reset)) {
        return Err(refusal);
    }
    let mut next = NextState::of(state);
    match (step, state.record.as_ref().err()) {
        (Step::HandBack | Step::Halt(_), _) if state.is_halted_by_drain() => return Err(Refusal::HaltedByDrain),
        (Step::HandBack | Step::Reset, _) => next.hand_back(),
        // A node that has passed is never halted, whatever became of the hand-back.
        (Step::Halt(_), _) if run.may_have_handed_back() => next.cordon(),
        (Step::Halt(text), _) => {
            next.cordon();
            next.halt = Some(text.clone());
            next.record.iter_mut().for_each(|record| record.halted_by_drain = false);
        }
        (_, Some(why)) => return Err(Refusal::Unreadable(*why)),
        (Step::TakeTurn(time), _) => _ = next.sign(run).turn.get_or_insert_with(|| time.clone()),
        (Step::ConfirmTurn, _) => next.sign(run).turn_is_confirmed = state.holds_turn(),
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

/// The Node as a step would leave it.
struct NextState<'a> {
    current: &'a NodeState,
    /// The state that `record` was copied from. If it stays the same, that state's text is written, so that a record of
    /// an older version is not rewritten for nothing.
    source: &'a NodeState,
    record: Option<Record>,
    keeps_unreadable_record: bool,
    halt: Option<String>,
    is_cordoned: bool,
}

impl<'a> NextState<'a> {
    fn of(state: &'a NodeState) -> Self {
        Self {
            current: state,
            source: state,
            record: state.readable_record().cloned(),
            keeps_unreadable_record: state.record.is_err(),
            halt: state.fields.halt.clone(),
            is_cordoned: state.fields.is_cordoned,
        }
    }

    fn into_fields(self) -> NodeFields {
        let is_unchanged = self.record.is_some() && self.record.as_ref() == self.source.readable_record();
        let record = if self.keeps_unreadable_record || (is_unchanged && !self.source.is_from_copy) {
            self.source.fields.record.clone()
        } else {
            self.record.as_ref().map(Record::text)
        };
        NodeFields {
            record,
            halt: self.halt,
            is_cordoned: self.is_cordoned,
        }
    }

    /// Makes the record this run's. That changes the Node, so no patch of an earlier run can land afterwards.
    fn sign(&mut self, run: &Run) -> &mut Record {
        let record = self.record.get_or_insert_default();
        record.run.clone_from(&run.name);
        record.owner.clone_from(&run.owner);
        record
    }

    fn withdraw_turn(&mut self, run: &Run) {
        if self.has_unconfirmed_turn() {
            self.sign(run).drop_turn();
            self.record.take_if(|record| record.is_empty());
        }
    }

    fn has_unconfirmed_turn(&self) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| record.turn.is_some() && !record.turn_is_confirmed)
    }

    fn record(&mut self, recording: &Recording, run: &Run) -> Result<(), Refusal> {
        let cordon_is_ours = self
            .current
            .cordon
            .map_or(recording.drains, |owner| owner == CordonOwner::Us);
        self.is_cordoned |= recording.drains;
        let record = self.sign(run);
        record.baseline.clone_from(&recording.baseline);
        (record.cordon_is_ours, record.cordon_is_lifted) = (cordon_is_ours, false);
        record.evicted_dns |= recording.evicts_dns;
        let size = record.text().len() + ROOM_TO_GROW;
        if size > SIZE_LIMIT {
            return Err(Refusal::TooLarge(size));
        }
        // A drain keeps even an empty record, by whose removal it learns of a reset.
        self.record.take_if(|record| record.is_empty() && !recording.drains);
        Ok(())
    }

    fn cordon(&mut self) {
        let Some(record) = &mut self.record else { return };
        if self.current.has_our_cordon() {
            (self.is_cordoned, record.cordon_is_lifted) = (true, false);
        } else {
            // A claim that outlived its cordon would set a new one as soon as the admin lifts theirs.
            record.drop_cordon();
        }
    }

    fn open_for_pods(&mut self) {
        match &mut self.record {
            Some(record) if self.current.has_our_cordon() => {
                (self.is_cordoned, record.cordon_is_lifted) = (false, true)
            }
            _ => self.cordon(),
        }
    }

    fn lift_our_cordon(&mut self) {
        self.is_cordoned &= self.current.cordon != Some(CordonOwner::Us);
    }

    fn halt_drain(&mut self, text: &str, run: &Run) {
        // Behind an earlier run's cordon, the node may be half updated.
        if !run.found_our_cordon() {
            self.lift_our_cordon();
            self.sign(run).drop_cordon();
        }
        self.sign(run).halted_by_drain = true;
        self.halt = Some(text.to_owned());
    }

    fn hand_back(&mut self) {
        self.lift_our_cordon();
        (self.record, self.keeps_unreadable_record, self.halt) = (None, false, None);
    }

    fn undo(&mut self, run: &'a Run, keeps_baseline: bool) {
        let Some(before) = &run.before else { return };
        if !run.has_signed(self.current) {
            // A patch that had no answer can arrive for as long as the Node stays the same. The next undo removes this.
            if run.has_patch_under_way() {
                self.sign(run);
            }
            return;
        }
        if !run.found_our_cordon() {
            self.lift_our_cordon();
        }
        let ours = std::mem::replace(&mut self.record, before.readable_record().cloned());
        self.source = before;
        if let Some(ours) = ours.filter(|_| keeps_baseline) {
            let record = self.record.get_or_insert_with(|| Record::signed(&ours.run, ours.owner));
            (record.baseline, record.evicted_dns) = (ours.baseline, ours.evicted_dns);
        }
        if self.has_unconfirmed_turn() {
            self.record.iter_mut().for_each(Record::drop_turn);
            self.record.take_if(|record| record.is_empty());
        }
    }
}

/// The value of the halt's annotation.
pub fn halt_text(now: SystemTime, summary: &str) -> String {
    format!("{} {}", text::time(now), text::clean(summary))
}
