//! `pre-stop`'s writes of the record, with its turn and its cordon, and their undoing.

use super::patch::{self, Marks};
use crate::api::Node;
use crate::engine::{Context, Outcome, Reading, Write};
use crate::fault::Fault;
use crate::state::Record;
use crate::update::writes;
use std::cell::RefCell;

/// What this run has sent, whether or not it was confirmed.
#[derive(Default)]
pub struct Changes(RefCell<Sent>);

#[derive(Default)]
struct Sent {
    /// The record that this run found.
    before: Option<String>,
    records: Vec<Option<String>>,
    has_cordoned: bool,
    /// The resourceVersion that the latest write was conditional on.
    version: String,
}

impl Changes {
    /// Writes `record`. With `cordons`, the same write cordons the node, so the mark and the cordon never part.
    pub async fn write<F>(
        &self,
        cx: &Context,
        reading: &Reading<F>,
        write: Write,
        node: &Node,
        record: &Record,
        cordons: bool,
    ) -> Result<(), Fault> {
        let wanted = Marks {
            record: record.text(),
            is_cordoned: node.is_cordoned || cordons,
            ..Marks::on(node)
        };
        if wanted != Marks::on(node) {
            let mut sent = self.0.borrow_mut();
            if !sent.records.contains(&node.record) {
                sent.before.clone_from(&node.record);
            }
            sent.version.clone_from(&node.resource_version);
            sent.has_cordoned |= wanted.is_cordoned != node.is_cordoned;
            if !sent.records.contains(&wanted.record) {
                sent.records.push(wanted.record.clone());
            }
        }
        let target = if write == writes::RECORD && wanted.is_cordoned != node.is_cordoned {
            "with the cordon"
        } else {
            ""
        };
        patch::apply(cx, reading, (write, target), node, &wanted).await?;
        cx.journal.confirm(write);
        Ok(())
    }

    /// Takes back what this run did, and leaves what an earlier run or anybody else did.
    pub async fn undo(&self, cx: &Context) {
        let outcomes = [writes::TURN, writes::RECORD, writes::CORDON].map(|write| cx.journal.outcome(write));
        if outcomes.iter().all(|outcome| *outcome < Some(Outcome::Unconfirmed)) {
            return;
        }
        let mut sent = self.0.take();
        if outcomes.contains(&Some(Outcome::Unconfirmed)) {
            // That write can still arrive for as long as the Node stays the same. A space after its record changes it.
            let padded = Some(sent.before.clone().unwrap_or_else(Record::empty_text) + " ");
            let fence = |node: &Node| match node.resource_version == sent.version {
                true => (
                    Marks {
                        record: padded.clone(),
                        ..Marks::on(node)
                    },
                    String::new(),
                ),
                false => (Marks::on(node), String::new()),
            };
            cx.journal.note(writes::UNDO, "", Outcome::Refused, None);
            patch::insist(cx, writes::FENCE, &fence).await;
            sent.records.push(padded);
        }
        let plan = |node: &Node| {
            let mut wanted = Marks::on(node);
            if sent.records.contains(&node.record) {
                wanted.record.clone_from(&sent.before);
                wanted.is_cordoned &=
                    !(sent.has_cordoned && Record::of(node).is_ok_and(|record| record.cordon_is_ours));
            }
            (wanted, String::new())
        };
        patch::insist(cx, writes::UNDO, &plan).await;
    }
}
