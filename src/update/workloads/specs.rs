//! Reads what the workloads' controllers want.

use super::{APPS, Counts, split_name};
use crate::api::{Cluster, WorkloadSpec, scalable_kind};
use crate::engine::Context;
use crate::fault::{Fault, Kind, Seen};
use crate::health::readiness::STEADY_AFTER;
use futures_util::{StreamExt, stream};
use kube::api::ApiResource;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

/// Each takes a connection.
const AT_ONCE: usize = 8;

/// A scale-down is rare, so a controller is read again only after this long, and only a few in a reading.
const LASTS: Duration = Duration::from_secs(3);
const READ_AGAIN: usize = 10;

#[derive(Default)]
pub struct SpecReader {
    /// Whether a kind has a `scale`, by API version and kind.
    kinds: BTreeMap<(String, String), Option<ApiResource>>,
    /// By the workload's name, with when each was read.
    known: BTreeMap<String, (Duration, Result<WorkloadSpec, Fault>)>,
    /// The credential may read only the `scale` of Deployments and StatefulSets.
    pub has_only_scales: Cell<bool>,
}

impl SpecReader {
    pub fn get(&self, workload: &str) -> Result<&WorkloadSpec, Fault> {
        let (_, spec) = self
            .known
            .get(workload)
            .ok_or_else(|| Fault::new("it is not read yet"))?;
        spec.as_ref().map_err(Fault::clone)
    }

    pub async fn read(&mut self, cx: &Context, workloads: &[(&String, &Counts)]) {
        let read_at = |name: &String| self.known.get(name).filter(|(_, spec)| spec.is_ok()).map(|(at, _)| *at);
        let mut due = workloads.to_vec();
        due.retain(|(name, _)| read_at(name).is_none_or(|at| cx.now() >= at + LASTS));
        due.sort_by_key(|(name, _)| read_at(name));
        due.truncate(due.iter().filter(|(name, _)| read_at(name).is_none()).count() + READ_AGAIN);
        let mut requests = Vec::new();
        for (name, counts) in due {
            let kind = split_name(name).map_or("", |(kind, ..)| kind);
            requests.push((
                name,
                counts,
                self.scalable(cx.peers(), counts.api_version(), kind).await,
            ));
        }
        let read = async |(name, counts, kind): (&String, &Counts, Seen<ApiResource>)| {
            let spec = match kind {
                Ok(Some(kind)) => self.spec(cx.peers(), name, counts, &kind).await,
                Ok(None) => Ok(WorkloadSpec::default()),
                Err(fault) => Err(fault),
            };
            (name.clone(), (cx.now(), spec))
        };
        let answers: Vec<_> = stream::iter(requests)
            .map(read)
            .buffer_unordered(AT_ONCE)
            .collect()
            .await;
        for (name, (at, spec)) in answers {
            // Only a few are read again at a time, so one that a busy server turns away simply keeps its place.
            let is_turned_away = spec.as_ref().is_err_and(|fault| fault.kind == Kind::Busy);
            if !is_turned_away || self.get(&name).is_err() {
                self.known.insert(name, (at, spec));
            }
        }
    }

    async fn scalable(&mut self, cluster: &Cluster, api_version: &str, kind: &str) -> Seen<ApiResource> {
        if api_version == APPS && ["deployment", "replicaset", "statefulset"].contains(&kind) {
            return Ok(Some(scalable_kind(APPS, &format!("{kind}s"))));
        }
        let key = (api_version.to_owned(), kind.to_owned());
        if !self.kinds.contains_key(&key) {
            self.kinds
                .insert(key.clone(), cluster.scalable(api_version, kind).await?);
        }
        Ok(self.kinds.get(&key).cloned().flatten())
    }

    async fn spec(
        &self,
        cluster: &Cluster,
        workload: &str,
        counts: &Counts,
        scalable: &ApiResource,
    ) -> Result<WorkloadSpec, Fault> {
        let (kind, namespace, name) = split_name(workload).unwrap_or_default();
        let found = if counts.api_version() == APPS && kind != "replicaset" {
            self.whole_spec(cluster, workload, scalable).await?
        } else {
            cluster.scale(scalable, namespace, name).await?
        };
        if let Some(spec) = found {
            return Ok(spec);
        }
        // A Deployment's name is only inferred, and a ReplicaSet can outlive it.
        let mut replicas = 0;
        for revision in counts.revisions.iter().filter(|_| kind == "deployment") {
            replicas += cluster
                .replica_set_size(namespace, &format!("{name}-{revision}"))
                .await?;
        }
        Ok(WorkloadSpec {
            replicas: Some(replicas),
            ..WorkloadSpec::default()
        })
    }

    /// Where only the `scale` may be read, the rest is taken to be what asks for most care.
    async fn whole_spec(&self, cluster: &Cluster, workload: &str, scalable: &ApiResource) -> Seen<WorkloadSpec> {
        let (kind, namespace, name) = split_name(workload).unwrap_or_default();
        if !self.has_only_scales.get() {
            match cluster.controller(kind, namespace, name).await {
                Err(fault) if fault.is_lasting_denial() => self.has_only_scales.set(true),
                answer => return answer,
            }
        }
        let scale = cluster.scale(scalable, namespace, name).await?;
        Ok(scale.map(|scale| WorkloadSpec {
            min_ready: STEADY_AFTER,
            ..scale
        }))
    }
}
