//! Two drains at once must not each count on the other's pods.
//!
//! A pod on a node that holds a turn is not one that stays. Of two nodes that drain, the one whose name comes first goes
//! first, once the other is sure to have seen its turn.

use super::order::OLDEST_COUNT;
use crate::api::Node;
use crate::engine::Context;
use crate::fault::Fault;
use crate::state::NodeState;
use crate::update::baseline::Baseline;
use futures_util::future::try_join_all;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// How soon the same nodes are read again.
const READING_LASTS: Duration = Duration::from_secs(5);

/// Past so many, one list of all Nodes is cheaper.
const MOST_BY_NAME: usize = 8;

#[derive(Default)]
pub struct OtherTurns {
    read: BTreeSet<String>,
    read_at: Duration,
    /// Those that hold a turn, each with since when it has been seen to drain.
    holders: BTreeMap<String, Option<Duration>>,
}

impl OtherTurns {
    pub async fn read(&mut self, cx: &Context, names: BTreeSet<String>) -> Result<(), Fault> {
        let now = cx.now();
        if names.is_empty() || (names.is_subset(&self.read) && now < self.read_at + READING_LASTS) {
            return Ok(());
        }
        let (mut holders, mut read) = (BTreeMap::new(), names.clone());
        let mut see = |node: Node| {
            let state = NodeState::of(&node);
            if state.holds_turn() && state.unconfirmed_turn().is_none() {
                let drains = matches!(Baseline::of(state.readable_record()), Ok(Some(it)) if it.drain_began.is_some());
                let since = self.holders.get(&node.name).copied().flatten().unwrap_or(now);
                holders.insert(node.name.clone(), (drains && !state.is_halted()).then_some(since));
            }
            read.insert(node.name);
        };
        if names.len() > MOST_BY_NAME {
            cx.peers().nodes(None, see).await?;
        } else {
            let nodes = try_join_all(names.iter().map(|name| cx.peers().peer(name))).await?;
            nodes.into_iter().flatten().for_each(&mut see);
        }
        (self.holders, self.read, self.read_at) = (holders, read, now);
        Ok(())
    }

    pub fn stopping(&self, own: &str, holds_turn: bool, now: Duration) -> BTreeSet<String> {
        // Its reading of this node, and then its count, have run out by then. A count here can be as old.
        let gives_way = |name: &str, since: &Option<Duration>| {
            holds_turn && own < name && since.is_some_and(|since| now >= since + READING_LASTS + OLDEST_COUNT * 2)
        };
        let stopping = self
            .holders
            .iter()
            .filter(|(name, since)| *name != own && !gives_way(name, since));
        stopping.map(|(name, _)| name.clone()).collect()
    }
}
