//! Deletes a Node whose kubelet is gone.

use super::kubelet_gone::KubeletGone;
use crate::api::{Node, Object, Operation};
use crate::engine::{Check, Context, Reading, Write};
use crate::fault::{Fault, or_absent};
use kube::Api;
use kube::api::{DeleteParams, Preconditions};

pub const DELETION: Write = Write::new(
    Check::Deregister,
    "deletion",
    "the API server took the deletion of its Node",
);

/// Only if it is still just as it was judged.
///
/// The uid guards against a new Node; the resourceVersion against a new machine that took over this one.
pub async fn node(cx: &Context, gone: &Reading<KubeletGone>, node: &Node) -> Result<(), Fault> {
    let (uid, resource_version) = (Some(node.uid.clone()), Some(node.resource_version.clone()));
    let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version });
    let operation = Operation::to::<Object<Node>>("delete", None, &node.name);
    let request = cx.cluster.call(operation, async |client| {
        Api::<Object<Node>>::all(client).delete(&node.name, &params).await
    });
    or_absent(cx.act(gone, DELETION, "", request).await).map(drop)
}
