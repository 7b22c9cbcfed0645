//! Writes to this node's own Node: the record, the cordon and the halt, always in one request.

use crate::api::{HALTED, Node, Object, Operation, RECORD};
use crate::engine::{Context, Outcome, Reading, Write};
use crate::fault::{Fault, Kind};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use std::time::Duration;

const BETWEEN_TRIES: Duration = Duration::from_millis(200);

/// What is ours on a Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    pub record: Option<String>,
    pub halt: Option<String>,
    pub is_cordoned: bool,
}

impl Marks {
    pub fn on(node: &Node) -> Self {
        Self {
            record: node.record.clone(),
            halt: node.halt.clone(),
            is_cordoned: node.is_cordoned,
        }
    }
}

/// Only if the Node is still as it was read, so that nothing an admin has done since is undone.
async fn send(cx: &Context, node: &Node, wanted: &Marks) -> Result<(), Fault> {
    let mut patch = json!({"metadata": {
        "resourceVersion": node.resource_version,
        "annotations": {RECORD: wanted.record, HALTED: wanted.halt},
    }});
    if wanted.is_cordoned != node.is_cordoned {
        patch["spec"] = json!({"unschedulable": wanted.is_cordoned.then_some(true)});
    }
    let (operation, params) = (
        Operation::to::<Object<Node>>("patch", None, &node.name),
        PatchParams::default(),
    );
    let request = async |client| {
        Api::<Object<Node>>::all(client)
            .patch(&node.name, &params, &Patch::Merge(patch))
            .await
    };
    // A webhook can drop a change and still answer 200.
    match Marks::on(&cx.cluster.call(operation, request).await?.into_facts()) == *wanted {
        true => Ok(()),
        false => Err(Fault::of(
            Kind::Unanswered,
            "the API server took the write, but the Node does not show it",
        )),
    }
}

/// Makes the Node of this reading look like `wanted`. Nothing is sent if it does already.
pub async fn apply<F>(
    cx: &Context,
    reading: &Reading<F>,
    (write, target): (Write, &str),
    node: &Node,
    wanted: &Marks,
) -> Result<(), Fault> {
    if Marks::on(node) == *wanted {
        cx.journal.confirm(write);
        return Ok(());
    }
    cx.act(reading, write, target, send(cx, node, wanted)).await
}

/// For cleaning up: reads the Node and writes what `plan` makes of it, until that is done or the caller's time is over.
pub async fn insist(cx: &Context, write: Write, plan: &dyn Fn(&Node) -> (Marks, String)) {
    let unread = |fault: &Fault| _ = cx.journal.note(write, "", Outcome::Refused, Some(fault));
    unread(&Fault::new("there was no answer in time"));
    loop {
        cx.cluster.begin_round();
        let node = async { cx.cluster.node(&cx.name().await?.name).await };
        let result = match node.await.inspect_err(unread) {
            Ok(Some(node)) if plan(&node).0 != Marks::on(&node) => {
                let (wanted, target) = plan(&node);
                cx.journal.forget_refusals(write);
                cx.journal.send(write, &target, send(cx, &node, &wanted)).await
            }
            read => read.map(drop),
        };
        match result {
            Ok(()) => return cx.journal.confirm(write),
            Err(fault) if fault.is_denial() => return,
            Err(_) => tokio::time::sleep(BETWEEN_TRIES.max(cx.cluster.pace.rest())).await,
        }
    }
}
