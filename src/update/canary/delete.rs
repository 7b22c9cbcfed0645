//! Deletes the canary, so that its DaemonSet has to start a new one. No other pod is ever deleted.

use super::replacement::Canaries;
use crate::api::{Object, Operation, Pod};
use crate::engine::{Context, Reading};
use crate::fault::Kind;
use crate::update::post_start::restored::Facts;
use crate::update::writes;
use kube::Api;
use kube::api::{DeleteParams, Preconditions};

/// A deletion that fails is tried at the next reading. Its uid keeps a second try from hitting the replacement.
pub async fn restart(cx: &Context, reading: &Reading<Facts>, canaries: &mut Canaries) {
    for pod in reading.pods().unwrap_or_default().iter().filter(|pod| pod.is_canary()) {
        if !canaries.is_due(pod) {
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
            .act(reading, writes::CANARY, &pod.path(), cx.cluster.call(operation, delete))
            .await
            .map_err(|fault| fault.kind)
        {
            Ok(_) | Err(Kind::Absent | Kind::Conflict) => canaries.note_deleted(pod),
            Err(Kind::Denied(_)) => return canaries.note_denial(),
            Err(_) => {}
        }
    }
}
