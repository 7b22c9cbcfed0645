//! One write to the Node. It sets the record, the halt and the cordon together, so that they never part.

use crate::api::{HALTED, Node, PASSED, RECORD, SCALE_DOWN_GUARDS};
use serde_json::{Value, json};

/// The fields of a Node that the gate writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct NodeFields {
    pub record: Option<String>,
    pub halt: Option<String>,
    pub last_pass: Option<String>,
    pub is_cordoned: bool,
    /// The keys of the autoscalers' annotations that it has, whoever set them.
    pub scale_down_guards: Vec<&'static str>,
}

impl NodeFields {
    pub fn of(node: &Node) -> Self {
        Self {
            record: node.record.clone(),
            halt: node.halt.clone(),
            last_pass: node.last_pass.clone(),
            is_cordoned: node.is_cordoned,
            scale_down_guards: node.scale_down_guards.iter().map(|guard| guard.key).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    pub(super) resource_version: String,
    pub(super) from: NodeFields,
    pub(super) to: NodeFields,
    pub(super) is_hand_back: bool,
}

impl Patch {
    /// A JSON merge patch. It holds only for the version of the Node that was read, so it undoes nothing that an admin
    /// or another run has done since, however late it arrives.
    pub fn body(&self) -> Value {
        let mut body = json!({"metadata": {
            "resourceVersion": self.resource_version,
            "annotations": {RECORD: self.to.record, HALTED: self.to.halt},
        }});
        if self.to.last_pass != self.from.last_pass {
            body["metadata"]["annotations"][PASSED] = json!(self.to.last_pass);
        }
        if self.to.is_cordoned != self.from.is_cordoned {
            body["spec"] = json!({"unschedulable": self.to.is_cordoned.then_some(true)});
        }
        for key in SCALE_DOWN_GUARDS {
            let is_wanted = self.to.scale_down_guards.contains(&key);
            if is_wanted != self.from.scale_down_guards.contains(&key) {
                body["metadata"]["annotations"][key] = json!(is_wanted.then_some("true"));
            }
        }
        body
    }

    /// A webhook can drop a change and still answer 200.
    pub fn is_shown_by(&self, node: &Node) -> bool {
        NodeFields::of(node) == self.to
    }

    pub fn cordons(&self) -> bool {
        self.to.is_cordoned && !self.from.is_cordoned
    }

    pub fn removes_last_pass(&self) -> bool {
        self.from.last_pass.is_some() && self.to.last_pass.is_none()
    }

    pub fn uncordons(&self) -> bool {
        self.from.is_cordoned && !self.to.is_cordoned
    }
}
