//! `post-start`'s care of our cordon, which keeps a bad node empty.

use super::patch::{self, Marks};
use super::post_start::restored::Facts;
use crate::api::Node;
use crate::engine::{Context, Reading};
use crate::state::Record;
use crate::update::writes;
use std::cell::Cell;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    NotSeen,
    Kept,
    /// DNS may be waiting for this very node.
    Lifting,
    /// Any cordon from here on is somebody else's.
    Lifted,
}

#[derive(Default)]
pub struct Cordon(Cell<State>);

impl Cordon {
    /// Sets it again if another script has lifted it, or lifts it for DNS. A write that fails is tried at the next reading.
    pub async fn tend(&self, cx: &Context, reading: &Reading<Facts>, is_healthy: bool) {
        let Some(node) = reading.node().filter(|_| reading.cordon_is_ours()) else {
            return;
        };
        let dns_waits = is_healthy && reading.dns_is_down.seen() == Some(&true);
        let (state, write, wanted) = match self.0.get() {
            State::NotSeen | State::Kept if !dns_waits => (State::Kept, writes::CORDON, self.restored(node)),
            State::Lifting if !dns_waits && node.is_cordoned => return self.0.set(State::Kept),
            State::Lifted if node.is_cordoned => (State::Lifted, writes::DISOWN, self.restored(node)),
            State::Lifted => return,
            _ => (
                State::Lifting,
                writes::LIFT,
                Marks {
                    is_cordoned: false,
                    ..Marks::on(node)
                },
            ),
        };
        self.0.set(state);
        if patch::apply(cx, reading, (write, ""), node, &wanted).await.is_ok() && state == State::Lifting {
            self.0.set(State::Lifted);
        }
    }

    pub fn is_ours(&self, node: &Node) -> bool {
        Record::of(node).is_ok_and(|record| record.cordon_is_ours)
            && !(self.0.get() == State::Lifted && node.is_cordoned)
    }

    /// The Node with our cordon in place, or without our claim to one that somebody else has set.
    pub(super) fn restored(&self, node: &Node) -> Marks {
        match Record::of(node) {
            _ if self.is_ours(node) => Marks {
                is_cordoned: true,
                ..Marks::on(node)
            },
            Ok(mut record) if record.cordon_is_ours => {
                record.cordon_is_ours = false;
                Marks {
                    record: record.text(),
                    ..Marks::on(node)
                }
            }
            _ => Marks::on(node),
        }
    }

    /// After a signal, which leaves no halt.
    pub async fn restore(&self, cx: &Context) {
        if self.0.get() != State::NotSeen {
            patch::insist(cx, writes::CORDON, &|node| (self.restored(node), String::new())).await;
        }
    }
}
