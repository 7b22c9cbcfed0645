//! Patches, deletions and evictions. Each holds only for the object that was read.

use super::object::{FIELD_MANAGER, Object, Slim};
use super::{Cluster, Operation, Pod};
use crate::fault::Fault;
use k8s_openapi::api::core::v1 as core;
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Status;
use serde_json::Value;
use std::time::Duration;

impl Cluster {
    /// Returns the object as the patch has left it. The patch has to name the resourceVersion that was read.
    pub async fn patch<T: Slim>(
        &self,
        operation: Operation<'_>,
        patch: Patch<Value>,
        dry_run: bool,
    ) -> Result<T, Fault> {
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            dry_run,
            ..PatchParams::default()
        };
        let request = operation.requests().patch(operation.name, &params, &patch);
        let (object, date) = self.ask::<Object<T>>(operation, request).await?;
        Ok(object.into_slim(date))
    }

    /// The uid guards against a new object of the same name.
    pub async fn delete(&self, operation: Operation<'_>, uid: &str, version: Option<&str>) -> Result<(), Fault> {
        /// The object itself, or a `Status`.
        #[derive(serde::Deserialize)]
        struct Deleted {
            #[serde(rename = "kind")]
            _kind: String,
        }
        let request = operation.requests().delete(operation.name, &only_for(uid, version));
        self.ask::<Deleted>(operation, request).await.map(drop)
    }

    /// Without `grace_period`, the pod has its own. A budget or a webhook answers a dry run as usual.
    pub async fn evict(&self, pod: &Pod, grace_period: Option<Duration>, dry_run: bool) -> Result<(), Fault> {
        let params = EvictParams {
            delete_options: Some(DeleteParams {
                dry_run,
                // At 0 the API server would drop the pod while its containers still run.
                grace_period_seconds: grace_period.map(|period| (period.as_secs_f64().ceil() as u32).max(1)),
                // A StatefulSet's next pod has the same name, and may be on another node.
                ..only_for(&pod.uid, None)
            }),
            post_options: PostParams {
                dry_run,
                ..PostParams::default()
            },
        };
        let operation = Operation {
            resource: "pods/eviction",
            answer: "Status",
            ..Operation::to::<core::Pod>("create", Some(&pod.namespace), &pod.name)
        };
        let request = operation.requests().evict(&pod.name, &params);
        self.ask::<Status>(operation, request).await.map(drop)
    }
}

fn only_for(uid: &str, resource_version: Option<&str>) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions {
        uid: Some(uid.to_owned()),
        resource_version: resource_version.map(str::to_owned),
    })
}
