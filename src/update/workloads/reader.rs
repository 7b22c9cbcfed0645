//! Reads workloads in the whole cluster. Only their own namespaces are listed, so the other pods cost nothing.

use super::{APPS, Counts, Workload, split_name};
use crate::api::{Cluster, Pod, scalable_kind};
use crate::engine::Context;
use crate::fault::{Fault, Seen};
use futures_util::{StreamExt, stream};
use kube::api::ApiResource;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Each takes a connection.
const SCALES_AT_ONCE: usize = 8;

/// A scale-down is rare, so a `scale` is read again only after this long, and only a few in a reading.
const SCALE_LASTS: Duration = Duration::from_secs(3);
const SCALES_READ_AGAIN: usize = 10;

/// By the workload's name.
pub type WorkloadPods = BTreeMap<String, Members>;

#[derive(Clone, Debug, Default)]
pub struct Members {
    /// Those that are neither finished nor terminating, on any node or none.
    pub pods: Vec<Pod>,
    /// How many the controller wants, which is 0 if it is gone. `None` if it has no `scale` that can be read.
    pub replicas: Option<u32>,
}

#[derive(Default)]
pub struct WorkloadReader {
    /// By API version and kind.
    kinds: BTreeMap<(String, String), Option<ApiResource>>,
    /// By the workload's name, with when each was read.
    replicas: BTreeMap<String, (Duration, Option<u32>)>,
}

impl WorkloadReader {
    pub async fn read(&mut self, cx: &Context, workloads: &[(&String, &Counts)]) -> Result<WorkloadPods, Fault> {
        self.read_replicas(cx, workloads).await?;
        let mut found = WorkloadPods::new();
        let mut namespaces = BTreeSet::new();
        for (name, _) in workloads {
            let replicas = self.replicas.get(*name).and_then(|(_, replicas)| *replicas);
            found.insert(
                (*name).clone(),
                Members {
                    pods: Vec::new(),
                    replicas,
                },
            );
            namespaces.extend(split_name(name).map(|(_, namespace, _)| namespace));
        }
        let mut keep = |pod: Pod| {
            if let Some(members) = Workload::of(&pod)
                .filter(|_| pod.is_live())
                .and_then(|it| found.get_mut(&it.name))
            {
                members.pods.push(pod);
            }
        };
        for namespace in namespaces {
            cx.peers().pods_in(namespace, &mut keep).await?;
        }
        Ok(found)
    }

    async fn read_replicas(&mut self, cx: &Context, workloads: &[(&String, &Counts)]) -> Result<(), Fault> {
        let read_at = |name: &String| self.replicas.get(name).map(|(at, _)| *at);
        let mut due: Vec<_> = workloads
            .iter()
            .filter(|(name, _)| read_at(name).is_none_or(|at| cx.now() >= at + SCALE_LASTS))
            .collect();
        due.sort_by_key(|(name, _)| read_at(name));
        due.truncate(due.iter().filter(|(name, _)| read_at(name).is_none()).count() + SCALES_READ_AGAIN);
        let mut requests = Vec::new();
        for (name, counts) in due {
            let kind = split_name(name).map_or("", |(kind, ..)| kind);
            requests.push((
                *name,
                *counts,
                self.scalable(cx.peers(), counts.api_version(), kind).await?,
            ));
        }
        let read = async |(name, counts, kind): (&String, &Counts, Option<ApiResource>)| {
            (name.clone(), replicas(cx.peers(), name, counts, kind).await)
        };
        let mut answers = stream::iter(requests).map(read).buffer_unordered(SCALES_AT_ONCE);
        while let Some((name, answer)) = answers.next().await {
            self.replicas.insert(name, (cx.now(), answer));
        }
        Ok(())
    }

    async fn scalable(&mut self, cluster: &Cluster, api_version: &str, kind: &str) -> Seen<ApiResource> {
        if api_version == APPS && ["deployment", "replicaset", "statefulset"].contains(&kind) {
            return Ok(Some(of_apps(kind)));
        }
        let key = (api_version.to_owned(), kind.to_owned());
        if !self.kinds.contains_key(&key) {
            self.kinds
                .insert(key.clone(), cluster.scalable(api_version, kind).await?);
        }
        Ok(self.kinds.get(&key).cloned().flatten())
    }
}

fn of_apps(kind: &str) -> ApiResource {
    scalable_kind(APPS, &format!("{kind}s"))
}

async fn replicas(cluster: &Cluster, workload: &str, counts: &Counts, scalable: Option<ApiResource>) -> Option<u32> {
    let (scalable, (kind, namespace, name)) = (scalable?, split_name(workload)?);
    let read = async {
        let mut replicas = cluster.replicas(&scalable, namespace, name).await?;
        if replicas.is_none() && kind == "deployment" {
            // The Deployment's name is only inferred, and a ReplicaSet can outlive it.
            for revision in &counts.revisions {
                let own = cluster
                    .replicas(&of_apps("replicaset"), namespace, &format!("{name}-{revision}"))
                    .await?;
                replicas = Some(replicas.unwrap_or(0) + own.unwrap_or(0));
            }
        }
        Ok::<_, Fault>(replicas.unwrap_or(0))
    };
    // To know no scale is the safe side, and an outage fails the list of pods that follows.
    read.await.ok()
}
