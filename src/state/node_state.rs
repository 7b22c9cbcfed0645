//! Where a node stands in an update.

use super::patch::NodeFields;
use super::record::{Record, Unreadable};
use crate::api::Node;

/// The name under which the API server notes our writes in `metadata.managedFields`.
pub const FIELD_MANAGER: &str = "node-gate";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CordonOwner {
    Us,
    /// An admin, or another script. Their cordon is never lifted.
    SomebodyElse,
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
    pub(super) resource_version: String,
}

impl NodeState {
    pub fn of(node: &Node) -> Self {
        Self::new(node, node.record.as_deref().map(Record::parse).transpose())
    }

    /// For a Node that was registered anew and has no record. The turn has ended with the earlier Node.
    pub fn with_copy(node: &Node, copy: &str) -> Self {
        let mut record = Record::parse(copy);
        record.iter_mut().for_each(Record::drop_turn);
        Self {
            is_from_copy: true,
            ..Self::new(node, record.map(Some))
        }
    }

    fn new(node: &Node, record: Result<Option<Record>, Unreadable>) -> Self {
        let is_claimed = matches!(&record, Ok(Some(record)) if record.cordon_is_ours && !record.cordon_is_lifted);
        let has_other_manager = node.cordoned_by.iter().any(|manager| manager != FIELD_MANAGER);
        let owner = if is_claimed && !has_other_manager {
            CordonOwner::Us
        } else {
            CordonOwner::SomebodyElse
        };
        Self {
            record,
            cordon: node.is_cordoned.then_some(owner),
            is_from_copy: false,
            fields: NodeFields::of(node),
            resource_version: node.resource_version.clone(),
        }
    }

    /// The record, if there is one that can be read.
    pub fn readable_record(&self) -> Option<&Record> {
        self.record.as_ref().ok()?.as_ref()
    }

    pub fn is_halted(&self) -> bool {
        self.fields.halt.is_some()
    }

    pub fn is_halted_by_drain(&self) -> bool {
        self.is_halted() && self.readable_record().is_some_and(|record| record.halted_by_drain)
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
