//! Keeps the copy of the record in step with the Node, and falls back on it when the Node is a new one.

use crate::api::Node;
use crate::engine::{Check, Context, Outcome, Write};
use crate::fault::Fault;
use crate::host;
use crate::host::record_copy::{self, RecordCopy};
use crate::state::NodeState;
use std::cell::RefCell;

const COPY: Write = Write::new(Check::Record, "copy", "kept").or_else(
    "it serves if the Node is registered anew; run as root, or set STATE_DIRECTORY to a folder that can be written",
);

/// Away from the node the copy is kept only here, for the length of the run.
#[derive(Default)]
pub struct Copies {
    /// The Node's name, and its copy. `None` until the file has been read.
    known: RefCell<Option<(String, Option<RecordCopy>)>>,
}

impl Copies {
    async fn load(&self, name: &str) -> Result<Option<RecordCopy>, Fault> {
        if let Some((_, copy)) = self.known.borrow().as_ref().filter(|(known, _)| known == name) {
            return Ok(copy.clone());
        }
        let copy = record_copy::read(name).await?;
        self.known.replace(Some((name.to_owned(), copy.clone())));
        Ok(copy)
    }

    pub async fn state_of(&self, node: &Node) -> Result<NodeState, Fault> {
        let state = NodeState::of(node);
        if state.could_use_copy()
            && let Some(copy) = self.load(&node.name).await?.filter(|copy| copy.uid != node.uid)
        {
            return Ok(NodeState::with_copy(node, &copy.record));
        }
        Ok(state)
    }

    /// Only a record with a baseline is worth a copy. A failure is a note, since the record itself is on the Node.
    pub async fn follow(&self, cx: &Context, node: &Node) {
        let has_baseline = NodeState::of(node)
            .readable_record()
            .is_some_and(|record| record.baseline.is_some());
        let record = node.record.clone().filter(|_| has_baseline);
        let wanted = record.map(|record| RecordCopy {
            uid: node.uid.clone(),
            record,
        });
        match wanted {
            _ if self.load(&node.name).await.is_ok_and(|known| known == wanted) => {}
            Some(copy) => {
                if host::is(node) {
                    report(cx, record_copy::write(&node.name, &copy).await);
                }
                self.known.replace(Some((node.name.clone(), Some(copy))));
            }
            None => self.remove(cx, &node.name).await,
        }
    }

    pub async fn remove(&self, cx: &Context, name: &str) {
        report(cx, record_copy::remove(name).await);
        self.known.replace(Some((name.to_owned(), None)));
    }
}

fn report(cx: &Context, result: Result<(), Fault>) {
    match result {
        Ok(()) => cx.journal.forget_refusals(COPY),
        Err(fault) => _ = cx.journal.note(COPY, "", Outcome::Refused, Some(&fault)),
    }
}
