//! Ties a name to this machine, so that a mistyped or wrongly guessed one does no harm.

use super::registration::NodeOfThisMachine;
use crate::api::{Identity, Node, NodeName, Origin};
use crate::engine::Context;
use crate::fault::Fault;
use crate::host;
use crate::state::Refusal;

/// The name of the Node that has this machine's bootID. Where none is seen to, the name of this machine's kubelet.
pub async fn find_by_boot_id(cx: &Context) -> NodeOfThisMachine {
    let boot_id = host::boot_id()?;
    let keep = |node: Node| node.has_boot_id(&boot_id).then_some(node.name);
    let found = cx.peers().nodes(None, keep).await;
    match found.map(|names| names.into_iter().flatten().next()) {
        Ok(Some(name)) => Ok(Some(name)),
        Err(fault) if !fault.is_denial() => Err(fault),
        none_seen => match kubelets_name(cx).await? {
            Some(kubelet) => Ok(Some(kubelet.name)),
            None => none_seen,
        },
    }
}

pub async fn kubelets_name(cx: &Context) -> Result<Option<NodeName>, Fault> {
    Identity::default().kubelets_name(&cx.cluster).await
}

/// Why nothing may be written to this Node: its name is only a guess, and nothing shows that it is this machine.
pub fn refusal_to_write(name: &NodeName, node: &Node) -> Option<Refusal> {
    let has_our_boot_id = || host::boot_id().is_ok_and(|boot_id| node.has_boot_id(&boot_id));
    let is_in_doubt = name.origin == Origin::HostName && !has_our_boot_id() && !host::has_any(&node.ips());
    is_in_doubt.then(|| Refusal::OtherMachine(node.name.clone()))
}
