//! Deletes a Node whose kubelet is gone.

use crate::cluster::Ask;
use crate::fault::{Fault, or_absent};
use crate::journal::Write;
use crate::object::{Node, Object};
use crate::run::{Context, Passed};
use crate::stage::removal::Facts;
use kube::Api;
use kube::api::{DeleteParams, Preconditions};

/// Only if it is still just as it was judged.
///
/// The uid guards against a new Node; the resourceVersion against a new machine that took over this one.
pub async fn node(cx: &Context, gone: &Passed<Facts>) -> Result<(), Fault> {
    let Facts::Found(node, _) = gone.facts() else {
        return Ok(());
    };
    let (uid, resource_version) = (Some(node.uid.clone()), Some(node.resource_version.clone()));
    let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version });
    let ask = Ask::to::<Object<Node>>("delete", None, &node.name);
    let request = cx.cluster.call(ask, async |client| {
        Api::<Object<Node>>::all(client).delete(&node.name, &params).await
    });
    or_absent(cx.act(gone, Write::Deletion, "", request).await).map(drop)
}
