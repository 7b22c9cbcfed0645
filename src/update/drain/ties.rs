//! Which pods no other node can take.

use super::volumes::Volumes;
use crate::api::{Node, Pod, Taint};
use crate::engine::Context;
use crate::fault::Fault;
use crate::state::{CordonOwner, NodeState, Phase};
use std::collections::BTreeMap;
use std::ops::ControlFlow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mobility {
    Free,
    /// Another pod here mounts this `ReadWriteOnce` claim too, so neither can start elsewhere until both have gone.
    SharesClaim(String),
    /// No other node fits its node selector, required node affinity, tolerations and volumes.
    Tied,
}

#[derive(Default)]
pub struct Ties {
    /// By the pod's uid. A pod is judged once, so that its place in the order does not change under the drain.
    pub known: BTreeMap<String, Mobility>,
    pub is_only_node: bool,
}

impl Ties {
    pub fn is_tied(&self, pod: &Pod) -> bool {
        self.known.get(&pod.uid) == Some(&Mobility::Tied)
    }

    /// Judges those of this node's pods that are new to it. `volumes` has to have their claims.
    pub async fn read(&mut self, cx: &Context, pods: &[&Pod], volumes: &Volumes) -> Result<(), Fault> {
        let new: Vec<&Pod> = pods
            .iter()
            .copied()
            .filter(|pod| !self.known.contains_key(&pod.uid))
            .collect();
        let Some(own_node) = new.first().map(|pod| &pod.node) else {
            return Ok(());
        };
        let (mut tied, mut has_peer) = (new.clone(), false);
        let mut take = |node: Node| {
            if node.name != *own_node {
                has_peer = true;
                let taints = lasting_taints(&node);
                tied.retain(|pod| !fits(pod, &node, &taints, volumes));
            }
            if tied.is_empty() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        cx.peers().nodes_until(&mut take).await?;
        self.is_only_node = !has_peer;
        for pod in &new {
            let is_shared = |claim: &&String| {
                let mounts_it = |other: &&Pod| {
                    other.uid != pod.uid && other.namespace == pod.namespace && other.claims.contains(claim)
                };
                volumes.get(pod, claim).is_some_and(|volume| volume.is_for_one_node) && pods.iter().any(mounts_it)
            };
            let mobility = match pod.claims.iter().find(is_shared) {
                _ if tied.iter().any(|tied| tied.uid == pod.uid) => Mobility::Tied,
                Some(claim) => Mobility::SharesClaim(claim.clone()),
                None => Mobility::Free,
            };
            self.known.insert(pod.uid.clone(), mobility);
        }
        Ok(())
    }
}

/// What keeps pods off a node, but for what comes of its own update and will go with it.
fn lasting_taints(node: &Node) -> Vec<Taint> {
    let state = NodeState::of(node);
    let is_updating = state.phase() == Phase::Updating;
    let goes_with_update = |taint: &Taint| is_updating && Taint::NOT_READY.contains(&&*taint.key);
    let mut taints = node.taints.clone();
    taints.retain(|taint| taint.effect != "PreferNoSchedule" && taint.key != Taint::CORDON && !goes_with_update(taint));
    if node.is_cordoned && !(is_updating && state.cordon == Some(CordonOwner::Us)) {
        taints.push(Taint::no_schedule(Taint::CORDON));
    }
    taints
}

fn fits(pod: &Pod, node: &Node, taints: &[Taint], volumes: &Volumes) -> bool {
    // An ephemeral volume is made anew wherever the replacement goes.
    let is_ephemeral = |claim: &&String| {
        pod.ephemeral_volumes
            .iter()
            .any(|name| **claim == format!("{}-{name}", pod.name))
    };
    let mut volumes = pod
        .claims
        .iter()
        .filter(|claim| !is_ephemeral(claim))
        .filter_map(|claim| volumes.get(pod, claim));
    pod.placement.selects(node)
        && taints.iter().all(|taint| pod.placement.tolerates(taint))
        && volumes.all(|volume| volume.nodes.matches(node))
}
