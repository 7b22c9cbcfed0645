//! Keeps the copy of the record in step with the Node, and falls back on it when the Node is a new one.

use crate::api::Node;
use crate::engine::{Check, Context, Write};
use crate::fault::Fault;
use crate::host;
use crate::host::{CopyFile, RecordCopy};
use crate::state::{NodeState, Record, Unreadable};
use std::cell::RefCell;
use std::time::Duration;

/// Where not even the date of the copy can be read, it is taken to be as old as an update can well be.
const ASSUMED_AGE: Duration = Duration::from_secs(3600);

const COPY: Write = Write::new(Check::Record, "copy", "kept").or_else(
    "it serves if the Node is registered anew; run as root, or set STATE_DIRECTORY to a folder that can be written",
);

/// Away from the node the copy is kept only here, for the length of the run.
#[derive(Default)]
pub struct Copies {
    /// The Node's name, and its copy. `None` until the file has been read.
    known: RefCell<Option<(String, Option<CopyFile>)>>,
}

impl Copies {
    async fn load(&self, name: &str) -> Option<CopyFile> {
        if let Some((_, file)) = self.known.borrow().as_ref().filter(|(known, _)| known == name) {
            return file.clone();
        }
        let file = host::read_copy(name).await;
        self.known.replace(Some((name.to_owned(), file.clone())));
        file
    }

    /// The copy matters only to a Node that was registered anew. Where the copy cannot say so, its date does.
    pub async fn state_of(&self, node: &Node) -> NodeState {
        let state = NodeState::of(node);
        if !state.could_use_copy() {
            return state;
        }
        let Some(CopyFile { copy, written }) = self.load(&node.name).await else {
            return state;
        };
        let record = match copy {
            Some(copy) if copy.uid == node.uid => return state,
            Some(copy) => Record::parse(&copy.record),
            None => Err(Unreadable::Damaged),
        };
        let is_newer_than_copy = || node.created > Some(written.unwrap_or(host::now() - ASSUMED_AGE));
        match record {
            Ok(record) => NodeState::with_copy(node, record),
            Err(why) if is_newer_than_copy() && host::is(node) => NodeState::with_damaged_copy(node, why),
            Err(_) => state,
        }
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
        let known = self.load(&node.name).await;
        match wanted {
            None if known.is_none() => {}
            None => _ = self.remove(cx, &node.name).await,
            Some(copy) if known.is_some_and(|known| known.copy.as_ref() == Some(&copy)) => {}
            Some(copy) => {
                if host::is(node) {
                    report(cx, &host::write_copy(&node.name, &copy).await);
                }
                let file = CopyFile {
                    copy: Some(copy),
                    written: None,
                };
                self.known.replace(Some((node.name.clone(), Some(file))));
            }
        }
    }

    pub async fn remove(&self, cx: &Context, name: &str) -> Result<(), Fault> {
        let result = host::remove_copy(name).await;
        report(cx, &result);
        self.known.replace(Some((name.to_owned(), None)));
        result
    }
}

fn report(cx: &Context, result: &Result<(), Fault>) {
    match result {
        Ok(()) => cx.journal.forget_refusals(COPY),
        Err(fault) => cx.journal.note_refusal(COPY, "", fault),
    }
}
