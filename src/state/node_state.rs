//! Where a node stands in an update.

use super::patch::NodeFields;
use super::record::{Leaving, Record, Unreadable};
use crate::api::{FIELD_MANAGER, Node};

/// The API server keeps ten managers, and merges the older ones under this name. Only the record then says whose a field is.
const MERGED_MANAGERS: &str = "ancient-changes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CordonOwner {
    Us,
    /// An admin, or another script. Their cordon is never lifted.
    SomebodyElse,
}

/// Where a node stands, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Idle,
    /// A `pre-stop` has acted, and no `post-start` has passed since.
    Updating,
    /// The rollout has stopped here.
    Halted,
    /// A person has let the others go on without it.
    Parked,
    /// It has been told that it may go for good.
    Leaving,
    /// Its record cannot be read, so it may hold a turn.
    Unreadable,
}

impl Phase {
    pub fn word(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Updating => "updating",
            Self::Halted => "halted",
            Self::Parked => "parked",
            Self::Leaving => "leaving",
            Self::Unreadable => "unreadable",
        }
    }
}

#[derive(Clone, Debug)]
pub struct NodeState {
    /// `Ok(None)` if there is none.
    pub record: Result<Option<Record>, Unreadable>,
    /// `None` if the node is not cordoned.
    pub cordon: Option<CordonOwner>,
    /// The record is not on the Node, but comes from the copy that was kept of an earlier Node's.
    pub is_from_copy: bool,
    pub(super) fields: NodeFields,
    /// The autoscalers' annotations that the record claims, and that nobody has changed since.
    pub(super) our_scale_down_guards: Vec<&'static str>,
    pub(super) resource_version: String,
    pub(super) boot_id: String,
}

impl NodeState {
    pub fn of(node: &Node) -> Self {
        Self::new(node, node.record.as_deref().map(Record::parse).transpose())
    }

    /// For a Node that was registered anew, if the copy of its earlier record cannot be read.
    pub fn with_damaged_copy(node: &Node, why: Unreadable) -> Self {
        Self {
            is_from_copy: true,
            ..Self::new(node, Err(why))
        }
    }

    /// For a Node that was registered anew. Its turn and marks have ended with the earlier Node.
    pub fn with_copy(node: &Node, mut record: Record) -> Self {
        record.drop_turn();
        record.scale_down_guards.clear();
        (record.parked, record.was_parked) = (None, false);
        if let Ok(Some(mut parked)) = Self::of(node).record {
            (parked.baseline, parked.evicted_dns) = (record.baseline, record.evicted_dns);
            record = parked;
        }
        Self {
            is_from_copy: true,
            ..Self::new(node, Ok(Some(record)))
        }
    }

    fn new(node: &Node, record: Result<Option<Record>, Unreadable>) -> Self {
        let is_claimed = matches!(&record, Ok(Some(record)) if record.cordon_is_ours && !record.cordon_is_lifted);
        let is_only_ours = |managers: &[String]| {
            managers
                .iter()
                .all(|manager| [FIELD_MANAGER, MERGED_MANAGERS].contains(&&**manager))
        };
        let claims = |key: &str| matches!(&record, Ok(Some(record)) if record.claims_scale_down_guard(key));
        let our_scale_down_guards = node
            .scale_down_guards
            .iter()
            .filter(|guard| claims(guard.key) && guard.value == "true" && is_only_ours(&guard.managers))
            .map(|guard| guard.key)
            .collect();
        let owner = if is_claimed && is_only_ours(&node.cordoned_by) {
            CordonOwner::Us
        } else {
            CordonOwner::SomebodyElse
        };
        Self {
            record,
            cordon: node.is_cordoned.then_some(owner),
            is_from_copy: false,
            fields: NodeFields::of(node),
            our_scale_down_guards,
            resource_version: node.resource_version.clone(),
            boot_id: node.boot_id.clone(),
        }
    }

    /// The record, if there is one that can be read.
    pub fn readable_record(&self) -> Option<&Record> {
        self.record.as_ref().ok()?.as_ref()
    }

    pub fn phase(&self) -> Phase {
        let record = match &self.record {
            Err(_) => return Phase::Unreadable,
            Ok(record) => record.as_ref(),
        };
        // A turn that is asked for takes the place of either mark at once.
        if self.leaving().is_some() && !self.holds_turn() {
            Phase::Leaving
        } else if record.is_some_and(|record| record.parked.is_some()) && !self.holds_turn() {
            Phase::Parked
        } else if self.is_halted() {
            Phase::Halted
        } else if self.holds_turn() || self.has_our_cordon() || record.is_some_and(|record| record.baseline.is_some()) {
            Phase::Updating
        } else {
            Phase::Idle
        }
    }

    /// When it asked for a turn that it has not confirmed, and where it would stand without that.
    pub fn unconfirmed_turn(&self) -> Option<(String, Phase)> {
        let record = self.readable_record().filter(|record| !record.turn_is_confirmed)?;
        let (asked, mut without) = (record.turn.clone()?, self.clone());
        without.record.iter_mut().flatten().for_each(Record::drop_turn);
        Some((asked, without.phase()))
    }

    /// The leaving mark, while the machine that was to leave is still the Node's.
    pub fn leaving(&self) -> Option<&Leaving> {
        let mark = self.readable_record()?.leaving.as_ref()?;
        (mark.boot_id == self.boot_id).then_some(mark)
    }

    /// Whether the record belongs to an update that only its owner may go on with.
    pub(super) fn is_update_under_way(&self) -> bool {
        let is_left_as_parked = self.readable_record().is_some_and(Record::is_left_as_parked);
        !is_left_as_parked && (self.holds_turn() || self.has_our_cordon() || self.leaving().is_some())
    }

    pub fn is_halted(&self) -> bool {
        self.fields.halt.is_some()
    }

    /// Whether it holds a turn on which it has not halted.
    pub fn may_be_stopping(&self) -> bool {
        self.holds_turn()
            && (!self.is_halted() || self.readable_record().is_some_and(|record| record.turn_follows_halt))
    }

    /// Whether the record has nothing that a copy of an earlier Node's would contradict. `park` can write to a new
    /// Node from another machine, which has no copy.
    pub fn could_use_copy(&self) -> bool {
        self.record.as_ref().is_ok_and(|record| {
            record
                .as_ref()
                .is_none_or(|record| record.is_left_as_parked() && record.baseline.is_none())
        })
    }

    pub fn is_halted_by_drain(&self) -> bool {
        self.is_halted() && self.readable_record().is_some_and(|record| record.halted_by_drain)
    }

    /// Whether it is known to be bad, so that what it needs most is its fix.
    pub fn awaits_fix(&self) -> bool {
        let has_been_parked = |record: &Record| record.parked.is_some() || record.was_parked;
        (self.is_halted() && !self.is_halted_by_drain()) || self.readable_record().is_some_and(has_been_parked)
    }

    pub fn holds_turn(&self) -> bool {
        self.readable_record().is_some_and(|record| record.turn.is_some())
    }

    /// Whether the node is ours to keep cordoned. Our cordon may be lifted at the moment, by us or by another script.
    pub fn has_our_cordon(&self) -> bool {
        self.readable_record().is_some_and(|record| record.cordon_is_ours)
            && self.cordon != Some(CordonOwner::SomebodyElse)
    }
}
