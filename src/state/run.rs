//! One run of a command. It acts only on the record that it wrote or began with.

use super::node_state::{CordonOwner, NodeState};
use super::patch::{NodeFields, Patch};
use super::record::{Record, Unreadable};
use super::refusal::Refusal;

/// Which update a Node is in. It changes only when `pre-stop` or `park` acts, or the node is handed back.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Update {
    None,
    /// A `post-start` failed where there was no record.
    HaltOnly,
    /// By the name of the run that last wrote the record.
    Run(String),
    /// `park` has ended the run of this name.
    Parked(String),
    Unreadable,
}

impl Update {
    fn of(record: &Result<Option<Record>, Unreadable>, is_halted: bool) -> Self {
        match record {
            Ok(Some(record)) if record.is_left_as_parked() => Self::Parked(record.run.clone()),
            Ok(Some(record)) => Self::Run(record.run.clone()),
            Ok(None) if is_halted => Self::HaltOnly,
            Ok(None) => Self::None,
            Err(_) => Self::Unreadable,
        }
    }

    fn after(fields: &NodeFields) -> Self {
        Self::of(
            &fields.record.as_deref().map(Record::parse).transpose(),
            fields.halt.is_some(),
        )
    }
}

/// What came of a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Applied,
    Refused,
    /// It may have been applied, or may be yet.
    Lost,
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub(super) name: String,
    pub(super) owner: Option<String>,
    /// What it began with, or last wrote. `None` until the Node has been read.
    expected: Option<Update>,
    is_overtaken: bool,
    /// Patches that have had no answer and may yet arrive.
    unanswered: Vec<Patch>,
    /// What its first write replaced, which an undo goes back to.
    pub(super) before: Option<NodeState>,
    has_lost_hand_back: bool,
    has_handed_back: bool,
}

impl Run {
    /// `name` has to differ from that of any other run.
    pub fn new(name: String, owner: Option<String>) -> Self {
        Self {
            name,
            owner,
            ..Self::default()
        }
    }

    /// Takes in a reading of the Node. Every state that `patch_for` is given has to pass through here first.
    pub fn observe(&mut self, state: &NodeState) {
        let found = Update::of(&state.record, state.is_halted());
        let expected = self.expected.get_or_insert_with(|| found.clone());
        if found != *expected {
            let ours = self.unanswered.iter().find(|patch| Update::after(&patch.to) == found);
            self.has_handed_back |= ours.is_some_and(|patch| patch.is_hand_back);
            let is_same_update = match (&*expected, &found) {
                // Another post-start's halt starts no new update.
                (Update::None, Update::HaltOnly) => true,
                // Parking ends only the run whose turn it takes.
                (Update::None | Update::HaltOnly, Update::Parked(run)) => run.is_empty(),
                (Update::Run(earlier), Update::Parked(run)) => earlier == run && *run != self.name,
                _ => false,
            };
            self.is_overtaken |= ours.is_none() && !is_same_update;
            *expected = found;
        }
        self.unanswered
            .retain(|patch| patch.resource_version == state.resource_version);
    }

    /// Comes before the patch is sent, since the run may be cut short while it waits for the answer.
    pub fn sending(&mut self, state: &NodeState, patch: &Patch) {
        // An earlier run can go on until a patch of ours lands, so what was found at a first try may be out of date.
        if !self.has_signed(state) {
            self.before = Some(state.clone());
        }
        self.unanswered.push(patch.clone());
    }

    /// For the patch that was sent last.
    pub fn answered(&mut self, answer: Answer) {
        let Some(patch) = self.unanswered.pop() else { return };
        match answer {
            Answer::Applied => {
                self.expected = Some(Update::after(&patch.to));
                self.has_handed_back |= patch.is_hand_back;
                self.unanswered.clear();
            }
            Answer::Refused => {}
            Answer::Lost => {
                self.has_lost_hand_back |= patch.is_hand_back;
                if !self.unanswered.contains(&patch) {
                    self.unanswered.push(patch);
                }
            }
        }
    }

    /// Whether the record is one that this run wrote.
    pub fn has_signed(&self, state: &NodeState) -> bool {
        state.readable_record().is_some_and(|record| record.run == self.name)
    }

    /// Whether an earlier run had cordoned the node when this one first wrote.
    pub fn found_our_cordon(&self) -> bool {
        self.before
            .as_ref()
            .is_some_and(|before| before.cordon == Some(CordonOwner::Us))
    }

    pub fn is_overtaken(&self) -> bool {
        self.is_overtaken
    }

    /// Whether a hand-back is known to have been applied.
    pub fn has_handed_back(&self) -> bool {
        self.has_handed_back
    }

    /// Whether a hand-back has been sent and not refused.
    pub fn may_have_handed_back(&self) -> bool {
        self.has_handed_back || self.has_lost_hand_back || self.unanswered.iter().any(|patch| patch.is_hand_back)
    }

    /// Whether a patch has been sent and not refused.
    pub fn may_have_written(&self) -> bool {
        !self.unanswered.is_empty() || self.expected == Some(Update::Run(self.name.clone()))
    }

    pub(super) fn has_patch_under_way(&self) -> bool {
        !self.unanswered.is_empty()
    }

    /// Why this run has to leave the Node alone, if it has to.
    pub fn refusal(&self, state: &NodeState) -> Option<Refusal> {
        if self.is_overtaken {
            return Some(Refusal::Overtaken);
        }
        let record = state.readable_record()?;
        if self.owner.is_some() && state.is_update_under_way() && record.owner != self.owner {
            return Some(Refusal::OtherOwner(record.owner.clone()));
        }
        None
    }
}
