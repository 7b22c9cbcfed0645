//! Evicts pods through the Eviction API, which keeps their disruption budgets.

use super::evictions::Evictions;
use super::options::Drain;
use super::order::OLDEST_COUNT;
use super::snapshot::{LeavingPod, Snapshot};
use crate::api::{Object, Operation, Pod};
use crate::engine::{Check, Context, Reading, Stage, Write};
use crate::fault::{Fault, or_absent};
use futures_util::{StreamExt, stream};
use kube::Api;
use kube::api::{DeleteParams, Evict, EvictParams, PostParams, Preconditions};

pub const EVICTION: Write = Write::new(Check::Drain, "evictions", "evicted");

/// Each takes a connection. Once the server asks for a rest, the others of the round are not sent.
const AT_ONCE: usize = 8;

impl Evict for Object<Pod> {}

pub async fn pods(
    cx: &Context,
    reading: &Reading<impl Stage<Snapshot = Snapshot>>,
    options: &Drain,
    pods: &[&LeavingPod],
    evictions: &mut Evictions,
) {
    let began = cx.now();
    let evict = async |leaving: &&LeavingPod| {
        let (pod, counted) = (
            &leaving.pod,
            leaving.workload.as_ref().and_then(|name| reading.members(name)),
        );
        // The evictions before it may have been slow.
        if counted.is_some_and(|members| cx.now() > members.read_at + OLDEST_COUNT) {
            return None;
        }
        let answer = cx
            .act(reading, EVICTION, &pod.path(), request(cx, options, pod, false))
            .await;
        Some((pod.uid.clone(), pod.path(), or_absent(answer).map(drop)))
    };
    let mut answers = stream::iter(pods).map(evict).buffer_unordered(AT_ONCE);
    while let Some(sent) = answers.next().await {
        if let Some((uid, path, answer)) = sent {
            evictions.note(uid, path, began, answer);
        }
    }
}

/// Asks whether each pod could be evicted now, which a budget or a webhook answers as usual. The answers are by uid.
pub async fn try_out(
    cx: &Context,
    options: &Drain,
    pods: impl Iterator<Item = &Pod>,
) -> Vec<(String, Result<(), Fault>)> {
    let ask = async |pod: &Pod| {
        (
            pod.uid.clone(),
            or_absent(request(cx, options, pod, true).await).map(drop),
        )
    };
    stream::iter(pods).map(ask).buffer_unordered(AT_ONCE).collect().await
}

async fn request(cx: &Context, options: &Drain, pod: &Pod, dry_run: bool) -> Result<(), Fault> {
    let delete_options = Some(DeleteParams {
        dry_run,
        // At 0 the API server would drop the pod while its containers still run.
        grace_period_seconds: options
            .grace_period
            .map(|period| (period.as_secs_f64().ceil() as u32).max(1)),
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
    cx.cluster.call(operation, evict).await.map(drop)
}
