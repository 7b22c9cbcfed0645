//! The Node as a step would leave it.

use super::last_pass::LastPass;
use super::node_state::{CordonOwner, NodeState, Phase};
use super::patch::NodeFields;
use super::record::{Leaving, Parked, Record, SIZE_LIMIT, Suspect};
use super::refusal::Refusal;
use super::run::Run;
use super::step::Recording;
use crate::api::SCALE_DOWN_GUARDS;

/// What a step may add to a record whose size has been accepted: a turn, an owner's name, and the like.
const ROOM_TO_GROW: usize = 512;

pub struct NextState<'a> {
    current: &'a NodeState,
    /// The state that `record` was copied from. If it stays the same, that state's text is written, so that a record of
    /// an older version is not rewritten for nothing.
    source: &'a NodeState,
    pub record: Option<Record>,
    keeps_unreadable_record: bool,
    pub halt: Option<String>,
    last_pass: Option<String>,
    is_cordoned: bool,
}

impl<'a> NextState<'a> {
    pub fn of(state: &'a NodeState) -> Self {
        Self {
            current: state,
            source: state,
            record: state.readable_record().cloned(),
            keeps_unreadable_record: state.record.is_err(),
            halt: state.fields.halt.clone(),
            last_pass: state.fields.last_pass.clone(),
            is_cordoned: state.fields.is_cordoned,
        }
    }

    pub fn into_fields(self) -> NodeFields {
        let is_unchanged = self.record.is_some() && self.record.as_ref() == self.source.readable_record();
        let record = if self.keeps_unreadable_record || (is_unchanged && !self.source.is_from_copy) {
            self.source.fields.record.clone()
        } else {
            self.record.as_ref().map(Record::text)
        };
        NodeFields {
            record,
            scale_down_guards: self.scale_down_guards(),
            halt: self.halt,
            last_pass: self.last_pass,
            is_cordoned: self.is_cordoned,
        }
    }

    /// An annotation is set when the record comes to claim it, and removed with that claim if it is still ours.
    fn scale_down_guards(&self) -> Vec<&'static str> {
        let is_there = |key: &&'static str| {
            let claims = |record: Option<&Record>| record.is_some_and(|record| record.claims_scale_down_guard(key));
            let is_claimed = claims(self.record.as_ref());
            if self.current.fields.scale_down_guards.contains(key) {
                is_claimed || !self.current.our_scale_down_guards.contains(key)
            } else {
                // One that an admin has removed stays off.
                is_claimed && !claims(self.current.readable_record())
            }
        };
        SCALE_DOWN_GUARDS.into_iter().filter(is_there).collect()
    }

    /// An autoscaler would delete the empty node, and its halt with it, so that a bad rollout went on.
    fn guard_against_scale_down(&mut self) {
        let Some(record) = &mut self.record else { return };
        for key in SCALE_DOWN_GUARDS {
            if !self.current.fields.scale_down_guards.contains(&key) && !record.claims_scale_down_guard(key) {
                record.scale_down_guards.push(key.to_owned());
            }
        }
    }

    /// Makes the record this run's. That changes the Node, so no patch of an earlier run can land afterwards.
    pub fn sign(&mut self, run: &Run) -> &mut Record {
        let record = self.record.get_or_insert_default();
        record.run.clone_from(&run.name);
        record.owner.clone_from(&run.owner);
        record
    }

    pub fn take_turn(&mut self, time: &str, run: &Run) {
        let is_halted = self.current.is_halted();
        let record = self.sign(run);
        record.turn.get_or_insert_with(|| time.to_owned());
        record.turn_follows_halt = is_halted;
    }

    /// Until now a parked or leaving node has kept its mark, so that a turn which is withdrawn leaves it as it was.
    pub fn confirm_turn(&mut self, run: &Run) {
        let is_halted = self.current.is_halted();
        let record = self.sign(run);
        if record.turn.is_some() {
            record.turn_follows_halt = is_halted;
            record.was_parked |= record.parked.take().is_some();
            (record.turn_is_confirmed, record.leaving) = (true, None);
        }
    }

    pub fn withdraw_turn(&mut self, run: &Run) {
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

    pub fn record(&mut self, recording: &Recording, run: &Run) -> Result<(), Refusal> {
        let cordon_is_ours = self
            .current
            .cordon
            .map_or(recording.drains, |owner| owner == CordonOwner::Us);
        self.is_cordoned |= recording.drains;
        let record = self.sign(run);
        record.baseline.clone_from(&recording.baseline);
        (record.cordon_is_ours, record.cordon_is_lifted) = (cordon_is_ours, false);
        record.evicted_dns |= recording.evicts_dns;
        if cordon_is_ours && !recording.is_leaving {
            self.guard_against_scale_down();
        } else {
            record.scale_down_guards.clear();
        }
        let record = self.sign(run);
        // Room is kept for the suspects, so that a record is never refused for naming one.
        let earlier_suspects = std::mem::take(&mut record.suspects);
        let size = record.text().len() + ROOM_TO_GROW + if recording.drains { Suspect::ROOM } else { 0 };
        record.suspects = recording.suspects.clone().unwrap_or(earlier_suspects);
        if size > SIZE_LIMIT {
            return Err(Refusal::TooLarge(size));
        }
        // A drain keeps even an empty record, by whose removal it learns of a reset.
        self.record.take_if(|record| record.is_empty() && !recording.drains);
        Ok(())
    }

    pub fn cordon(&mut self) {
        let Some(record) = &mut self.record else { return };
        if self.current.has_our_cordon() {
            (self.is_cordoned, record.cordon_is_lifted) = (true, false);
            if self.current.cordon.is_none() {
                self.guard_against_scale_down();
            }
        } else {
            // A claim that outlived its cordon would set a new one as soon as the admin lifts theirs.
            record.drop_cordon();
        }
    }

    pub fn open_for_pods(&mut self) {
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

    pub fn halt_drain(&mut self, text: &str, run: &Run) {
        // Behind an earlier run's cordon, the node may be half updated.
        if !run.found_our_cordon() {
            self.lift_our_cordon();
            self.sign(run).drop_cordon();
        }
        let record = self.sign(run);
        (record.halted_by_drain, record.turn_follows_halt) = (true, false);
        self.halt = Some(text.to_owned());
    }

    pub fn park(&mut self, since: &str) {
        if self.current.phase() == Phase::Leaving {
            return;
        }
        // A node that its own drain halted is sound, and may be the only one on which its pods run.
        let is_ours = self
            .current
            .cordon
            .map_or(!self.current.is_halted_by_drain(), |owner| owner == CordonOwner::Us);
        let record = self.record.get_or_insert_default();
        if self.current.phase() != Phase::Parked {
            record.parked = Some(Parked {
                since: since.to_owned(),
                after_run: record.run.clone(),
            });
        }
        record.drop_turn();
        if is_ours {
            (self.is_cordoned, record.cordon_is_ours, record.cordon_is_lifted) = (true, true, false);
            self.guard_against_scale_down();
        } else {
            record.drop_cordon();
        }
    }

    pub fn leave(&mut self, since: &str, run: &Run) {
        let mark = self.current.leaving().cloned().unwrap_or_else(|| Leaving {
            since: since.to_owned(),
            boot_id: self.current.boot_id.clone(),
        });
        let cordon_is_ours = self.current.cordon == Some(CordonOwner::Us);
        self.halt = None;
        let record = self.sign(run);
        record.drop_turn();
        record.drop_cordon();
        record.cordon_is_ours = cordon_is_ours;
        (record.baseline, record.parked, record.halted_by_drain) = (None, None, false);
        record.suspects.clear();
        record.leaving = Some(mark);
    }

    fn hand_back(&mut self) {
        self.lift_our_cordon();
        (self.record, self.keeps_unreadable_record, self.halt) = (None, false, None);
    }

    /// The last pass changes only where an update ends, or a relapse would be taken for normal. A bypass leaves none.
    pub fn pass(&mut self, pass: Option<&LastPass>) {
        if self.record.as_ref().is_some_and(|record| record.baseline.is_some()) {
            self.last_pass = pass.map(LastPass::text);
        }
        self.hand_back();
    }

    pub fn reset(&mut self) {
        self.hand_back();
        self.last_pass = None;
    }

    pub fn undo(&mut self, run: &'a Run, keeps_baseline: bool) {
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
        if self.current.leaving().is_some() && self.halt.is_none() {
            self.halt.clone_from(&before.fields.halt);
        }
        let ours = std::mem::replace(&mut self.record, before.readable_record().cloned());
        self.source = before;
        if let Some(ours) = ours.filter(|ours| keeps_baseline && ours.baseline.is_some()) {
            if self.record.is_none() {
                self.sign(run);
            }
            let record = self.record.get_or_insert_default();
            (record.baseline, record.evicted_dns, record.suspects) = (ours.baseline, ours.evicted_dns, ours.suspects);
        }
        if self.has_unconfirmed_turn() {
            self.record.iter_mut().for_each(Record::drop_turn);
            self.record.take_if(|record| record.is_empty());
        }
    }
}
