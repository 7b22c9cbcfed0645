//! A device that the node has and cannot offer. Only its past can say whether that is a loss, so it is a note.

use crate::api::object::node::{Node, amount, is_extended};
use crate::engine::{Check, Finding};
use crate::text;

pub fn judge(node: &Node, out: &mut Vec<Finding>) {
    for (name, capacity) in node.capacity.iter().filter(|(name, _)| is_extended(name)) {
        if amount(capacity) > 0.0
            && node
                .allocatable
                .get(name)
                .is_none_or(|allocatable| amount(allocatable) == 0.0)
        {
            let detail = format!("the node has {}, and none is allocatable", text::quote(capacity));
            out.push(Check::Resource.note(name, detail).next_step("check its device plugin"));
        }
    }
}
