//! The Eviction API, which keeps disruption budgets.

use super::{Cluster, Object, Operation, Pod};
use crate::fault::Fault;
use kube::Api;
use kube::api::{DeleteParams, Evict, EvictParams, PostParams, Preconditions};
use std::time::Duration;

impl Evict for Object<Pod> {}

impl Cluster {
    /// Without `grace_period`, the pod has its own. A budget or a webhook answers a dry run as usual.
    pub async fn evict(&self, pod: &Pod, grace_period: Option<Duration>, dry_run: bool) -> Result<(), Fault> {
        let delete_options = Some(DeleteParams {
            dry_run,
            // At 0 the API server would drop the pod while its containers still run.
            grace_period_seconds: grace_period.map(|period| (period.as_secs_f64().ceil() as u32).max(1)),
            // A StatefulSet's next pod has the same name, and may be on another node.
            preconditions: Some(Preconditions {
                uid: Some(pod.uid.clone()),
                resource_version: None,
            }),
            ..DeleteParams::default()
        });
        let params = EvictParams {
            delete_options,
            post_options: PostParams {
                dry_run,
                ..PostParams::default()
            },
        };
        let (namespace, name) = (&pod.namespace, &pod.name);
        let operation = Operation {
            verb: "create",
            resource: "pods/eviction",
            answer: "Status",
            namespace: Some(namespace),
            name,
        };
        let evict = async |client| {
            Api::<Object<Pod>>::namespaced(client, namespace)
                .evict(name, &params)
                .await
        };
        self.call(operation, evict).await.map(drop)
    }
}
