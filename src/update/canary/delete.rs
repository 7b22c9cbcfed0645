//! Deletes the canary, so that its DaemonSet has to start a new one. No other pod is ever deleted.

use super::replacement::Canaries;
use crate::api::{Object, Operation, Pod};
use crate::engine::{Check, Context, Reading, Stage, Write};
use crate::fault::{Fault, Kind};
use kube::Api;
use kube::api::{DeleteParams, Preconditions};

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
        let only_this = Preconditions {
            uid: Some(pod.uid.clone()),
            resource_version: None,
        };
        let params = DeleteParams::default().preconditions(only_this);
        let operation = Operation::to::<Object<Pod>>("delete", Some(&pod.namespace), &pod.name);
        let delete = async |client| {
            Api::<Object<Pod>>::namespaced(client, &pod.namespace)
                .delete(&pod.name, &params)
                .await
        };
        match cx
            .act(reading, DELETION, &pod.path(), cx.cluster.call(operation, delete))
            .await
        {
            Ok(_)
            | Err(Fault {
                kind: Kind::Absent | Kind::Conflict,
                ..
            }) => _ = canaries.deleted.insert(pod.uid.clone()),
            Err(fault) if fault.is_lasting_denial() => return canaries.denial = Some(fault),
            Err(_) => {}
        }
    }
}
