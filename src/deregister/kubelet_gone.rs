//! The two waits of `deregister`: for the kubelet to be gone, and then for its Node.

use super::options::GoneProof;
use super::removal::{self, Search};
use crate::api::{Node, NodeName, Origin};
use crate::engine::{Assessment, Check, Context, Finding, Stage, stage};
use crate::fault::Fault;
use crate::health::registration::{self, NodeOfThisMachine};
use crate::health::this_machine;
use crate::host;
use crate::liveness::history::LeaseHistories;

pub struct KubeletGone {
    proof: GoneProof,
    kubelet_finder: host::KubeletFinder,
    histories: LeaseHistories,
    first_uid: Option<String>,
}

pub enum KubeletSnapshot {
    /// With what speaks for or against the name, if that was only a guess.
    NoNode(Option<(NodeName, NodeOfThisMachine)>),
    /// The name was a guess, and its Node is another machine's.
    Foreign(Finding),
    Found(Box<Node>, Search),
}

impl KubeletGone {
    pub fn new(proof: GoneProof) -> Self {
        Self {
            proof,
            kubelet_finder: host::KubeletFinder::default(),
            histories: LeaseHistories::default(),
            first_uid: None,
        }
    }

    /// A container shares the host's boot ID but cannot see its sockets, so an address has to be local too.
    fn can_look_here(&self, node: &Node) -> bool {
        let addresses = node.ips();
        self.proof == GoneProof::Local
            && node.kubelet_port != 0
            && host::boot_id().is_ok_and(|boot_id| node.has_boot_id(&boot_id))
            && (addresses.is_empty() || host::has_any(&addresses))
    }
}

impl Stage for KubeletGone {
    type Snapshot = KubeletSnapshot;
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<KubeletSnapshot, Fault> {
        let name = cx.name().await?;
        let Some(node) = cx.cluster.node(&name.name).await? else {
            let is_in_doubt = name.origin == Origin::HostName && self.first_uid.is_none();
            return Ok(KubeletSnapshot::NoNode(if is_in_doubt {
                Some((name, this_machine::find_by_boot_id(cx).await))
            } else {
                None
            }));
        };
        if let Some(refusal) = this_machine::refusal_to_write(&name, &node) {
            return Ok(KubeletSnapshot::Foreign(refusal.finding()));
        }
        self.first_uid.get_or_insert_with(|| node.uid.clone());
        let histories = self
            .histories
            .follow(cx.sample(cx.cluster.node_leases(&[&node.name])).await);
        let mut here = None;
        if self.can_look_here(&node) {
            cx.waiting_for(host::SEARCH);
            let host = self.kubelet_finder.read(node.kubelet_port).await;
            here = host.and_then(|host| host.kubelet).ok();
        }
        let search = match here {
            Some(kubelet) => Search::Here(kubelet, histories),
            None => Search::ByLease(histories),
        };
        Ok(KubeletSnapshot::Found(node.into(), search))
    }

    fn judge(&self, snapshot: &KubeletSnapshot, out: &mut Assessment) {
        out.add(match snapshot {
            KubeletSnapshot::NoNode(None) => no_node(),
            KubeletSnapshot::NoNode(Some((name, found_name))) => registration::absent(name, found_name),
            KubeletSnapshot::Foreign(refusal) => refusal.clone(),
            KubeletSnapshot::Found(node, search) => {
                removal::objection(node, self.first_uid.as_deref().unwrap_or_default())
                    .unwrap_or_else(|| removal::kubelet_is_gone(search, node))
            }
        })
    }
}

/// The Node that was deleted no longer exists.
pub fn node_absent(cx: &Context, deleted: &Node) -> impl Stage {
    let judge = |node: &Option<Node>, out: &mut Assessment| {
        let remains = Check::Deregister.fail("Node", "its Node is still there after the deletion");
        let objection = |node| removal::objection(node, &deleted.uid).unwrap_or(remains);
        out.add(node.as_ref().map_or_else(no_node, objection));
    };
    stage("Node", async || cx.cluster.node(&deleted.name).await, judge)
}

fn no_node() -> Finding {
    Check::Deregister.pass("Node", "it has no Node")
}
