//! A node that waits follows the nodes that are in its way by name. Lists of all Nodes would share the API server's
//! attention with the kubelets' heartbeats, and in a crowd every node would make them.

use super::can_stop_check::PeersSnapshot;
use super::options::CanStop;
use super::peer::Peer;
use super::proof::PeerProof;
use crate::engine::Context;
use crate::fault::Fault;
use std::rc::Rc;
use std::time::Duration;
use tokio::time::sleep;

/// A list of so few Nodes costs little more than one of them.
const SMALL_CLUSTER: usize = 10;

/// The nodes that are followed take turns, so many in a reading.
const NODES_A_READING: usize = 3;

/// Every so many readings, this node is read too. If it is down, it needs no room.
const READINGS_BETWEEN_OWN: usize = 10;

/// Nodes that wait spread their requests over a time that grows with the cluster, as a crowd and its lists do.
const SPREAD_A_NODE: Duration = Duration::from_millis(30);
const LONGEST_SPREAD: Duration = Duration::from_secs(12);

/// If every node waits, about so many list at once when the turn comes free.
const FIRST_TO_LIST: f64 = 4.0;

/// Room can also come of a change that is not followed, as when nodes are added under a budget in percent.
const LIST_LASTS: Duration = Duration::from_secs(900);

pub struct InTheWay {
    snapshot: Rc<PeersSnapshot>,
    names: Vec<String>,
    readings: usize,
    list_again_at: Duration,
}

impl InTheWay {
    pub fn of(snapshot: &Rc<PeersSnapshot>, options: &CanStop, proof: PeerProof, now: Duration) -> Option<Self> {
        let names = snapshot.budget(options, proof)?.in_the_way();
        (snapshot.nodes.len() > SMALL_CLUSTER && !names.is_empty()).then(|| Self {
            snapshot: snapshot.clone(),
            names,
            readings: 0,
            list_again_at: now + LIST_LASTS.mul_f64(0.5 + fastrand::f64()),
        })
    }

    /// The list with these nodes as they are now. `None` once it may show room, which only a new list can confirm.
    pub async fn follow(
        &mut self,
        cx: &Context,
        options: &CanStop,
        proof: PeerProof,
    ) -> Result<Option<Rc<PeersSnapshot>>, Fault> {
        let nodes = self.snapshot.nodes.len();
        let spread = (SPREAD_A_NODE * nodes as u32).min(LONGEST_SPREAD);
        sleep(spread.mul_f64(fastrand::f64() / 4.0)).await;
        let is_the_same = self.read_again(cx, options, proof).await?;
        if is_the_same && cx.now() < self.list_again_at {
            return Ok(Some(self.snapshot.clone()));
        }
        // Few draw an early time and most a late one, so that the first has the turn before the crowd lists.
        let share = 1.0 + fastrand::f64().log(nodes as f64 / FIRST_TO_LIST);
        sleep(spread.mul_f64(share.max(0.0))).await;
        Ok(None)
    }

    /// Returns whether the same nodes are still in the way.
    async fn read_again(&mut self, cx: &Context, options: &CanStop, proof: PeerProof) -> Result<bool, Fault> {
        let (cluster, snapshot) = (cx.peers(), Rc::make_mut(&mut self.snapshot));
        self.readings += 1;
        let count = self.names.len().min(NODES_A_READING);
        self.names.rotate_left(count);
        let own = self
            .readings
            .is_multiple_of(READINGS_BETWEEN_OWN)
            .then(|| snapshot.name.name.clone());
        for name in self.names[..count].iter().chain(&own) {
            let read =
                async |convert: &mut dyn FnMut(_) -> Peer| Ok(Vec::from_iter(cluster.peer(name).await?.map(convert)));
            let present = Peer::list(cluster, &options.rules, options.selector.as_ref(), read).await?;
            let (Some(present), Some(known)) = (
                present.into_iter().next(),
                snapshot.nodes.iter_mut().find(|it| it.name == *name),
            ) else {
                return Ok(false);
            };
            *known = present;
        }
        snapshot.is_followed = true;
        let still_in_the_way = snapshot
            .budget(options, proof)
            .map(|budget| budget.in_the_way())
            .unwrap_or_default();
        Ok(self.names.iter().all(|name| still_in_the_way.contains(name)))
    }
}
