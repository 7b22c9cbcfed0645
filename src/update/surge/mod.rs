//! Starts a pod's replacement before the pod goes.
//!
//! Without the label `pod-template-hash`, a pod is no longer its ReplicaSet's, which makes another, while the Services
//! still send it traffic. No count and no template changes, so autoscalers and GitOps tools see nothing.

mod access;
mod leftovers;

pub use access::PatchAccess;
pub use leftovers::{Replacements, settle};

use crate::api::{Cluster, Operation, Pod, SURGED, Surged, TEMPLATE_HASH};
use crate::engine::{Check, Write};
use crate::fault::Fault;
use k8s_openapi::api::core::v1 as core;
use kube::api::Patch;
use serde_json::{Value, json};

const RUN_RESET: &str = "run node-gate reset on this node, so that no pod is left over";

pub const EVICTION: Write = Write::new(Check::Drain, "evictions", "evicted");
pub const SURGE: Write = Write::new(Check::Drain, "surges", "a replacement was started first for");
pub const PUT_BACK: Write =
    Write::new(Check::Drain, "surges undone", "given back to its ReplicaSet:").or_else(RUN_RESET);

pub const CLEAN_UP_OF_SURGES: Write = Write::new(Check::Drain, "end of surges", "ended").or_else(RUN_RESET);

/// How many pods are written to at once. Each takes a connection.
pub const AT_ONCE: usize = 8;

/// The Deployment becomes an owner that is no controller, so that the pod cannot outlive it.
pub async fn take_out(cluster: &Cluster, pod: &Pod, surged: &Surged, dry_run: bool) -> Result<(), Fault> {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": surged.deployment, "uid": surged.deployment_uid});
    patch(cluster, pod, None, Some(&surged.hash), owner, dry_run).await
}

/// The ReplicaSet then has a pod too many, and deletes the one that serves least.
pub async fn put_back(cluster: &Cluster, pod: &Pod, surged: &Surged) -> Result<(), Fault> {
    let owner = json!({"$patch": "delete", "uid": surged.deployment_uid});
    patch(cluster, pod, Some(&surged.hash), None, owner, false).await
}

async fn patch(
    cluster: &Cluster,
    pod: &Pod,
    label: Option<&String>,
    annotation: Option<&String>,
    owner: Value,
    dry_run: bool,
) -> Result<(), Fault> {
    // With the resourceVersion, a patch that arrives late cannot undo a later one.
    let body = Patch::Strategic(json!({"metadata": {"resourceVersion": pod.resource_version,
        "labels": {TEMPLATE_HASH: label}, "annotations": {SURGED: annotation}, "ownerReferences": [owner]}}));
    let operation = Operation::to::<core::Pod>("patch", Some(&pod.namespace), &pod.name);
    cluster.patch::<Pod>(operation, body, dry_run).await.map(drop)
}
