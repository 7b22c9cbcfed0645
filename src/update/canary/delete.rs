//! Deletes the canary, so that its DaemonSet has to start a new one. No other pod is ever deleted.

use super::replacement::Canaries;
use crate::api::{Operation, Pod};
use crate::engine::{Check, Context, Reading, Stage, Write};
use crate::fault::Kind;
use k8s_openapi::api::core::v1 as core;

const DELETION: Write = Write::new(Check::Canary, "canary", "deleted");

/// A deletion that fails is tried at the next reading. Its uid keeps a second try from hitting the replacement.
pub async fn delete_old_pods(cx: &Context, reading: &Reading<impl Stage>, pods: &[Pod], canaries: &mut Canaries) {
    let pods = pods.iter().filter(|pod| pod.is_canary());
    let with_owners = pods
        .clone()
        .filter_map(|pod| Some((pod.uid.clone(), pod.daemon_set()?)));
    canaries.old.get_or_insert_with(|| with_owners.collect());
    for pod in pods {
        if !canaries.is_old(pod) || pod.is_terminating || canaries.deleted.contains(&pod.uid) {
            continue;
        }
        let operation = Operation::to::<core::Pod>("delete", Some(&pod.namespace), &pod.name);
        let request = cx.cluster.delete(operation, &pod.uid, None);
        match cx.act(reading, DELETION, &pod.path(), request).await {
            Err(fault) if fault.is_lasting_denial() => return canaries.denial = Some(fault),
            Err(fault) if !matches!(fault.kind, Kind::Absent | Kind::Conflict) => {}
            _ => _ = canaries.deleted.insert(pod.uid.clone()),
        }
    }
}
