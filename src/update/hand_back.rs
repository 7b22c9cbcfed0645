//! The two ends of an update: the node is handed back, or the rollout halts at it.

use super::cordon::Cordon;
use super::patch::{self, Marks};
use crate::api::Node;
use crate::engine::{Context, Passed};
use crate::fault::Fault;
use crate::state::Record;
use crate::text;
use crate::update::writes;
use std::time::SystemTime;

/// The Node with nothing of ours on it, and what that removes, in words.
fn handed_back(node: &Node, cordon: &Cordon) -> (Marks, String) {
    let lifts = node.is_cordoned && cordon.is_ours(node);
    let parts = [
        (lifts, "our cordon"),
        (node.record.is_some(), "the record"),
        (Record::of(node).is_ok_and(|record| record.turn.is_some()), "the turn"),
        (node.halt.is_some(), "the halt"),
    ];
    let removed: Vec<&str> = parts
        .into_iter()
        .filter_map(|(is_there, part)| is_there.then_some(part))
        .collect();
    (
        Marks {
            record: None,
            halt: None,
            is_cordoned: node.is_cordoned && !lifts,
        },
        removed.join(", "),
    )
}

/// With nothing to hand back, nothing is written.
pub async fn hand_back<F>(cx: &Context, passed: &Passed<F>, node: &Node, cordon: &Cordon) -> Result<(), Fault> {
    let (wanted, removed) = handed_back(node, cordon);
    patch::apply(cx, passed, (writes::HAND_BACK, &removed), node, &wanted).await
}

/// For a rollout that goes on without a pass.
pub async fn hand_back_anyway(cx: &Context, cordon: &Cordon) {
    patch::insist(cx, writes::HAND_BACK, &|node| handed_back(node, cordon)).await;
}

/// The record and the turn stay, and so does our cordon.
pub async fn halt(cx: &Context, cordon: &Cordon, summary: &str) {
    let halt = Some(format!("{} {}", text::time(SystemTime::now()), text::clean(summary)));
    patch::insist(cx, writes::HALT, &|node| {
        (
            Marks {
                halt: halt.clone(),
                ..cordon.restored(node)
            },
            String::new(),
        )
    })
    .await;
}
