//! Evicts pods through the Eviction API, which keeps their disruption budgets.

use super::drained::Drained;
use super::evictions::Evictions;
use super::options::Drain;
use crate::api::{Object, Operation, Pod};
use crate::engine::{Check, Context, Reading, Write};
use crate::fault::{Fault, or_absent};
use futures_util::{StreamExt, stream};
use kube::Api;
use kube::api::{DeleteParams, Evict, EvictParams, PostParams, Preconditions};

pub const EVICTION: Write = Write::new(Check::Drain, "evictions", "evicted");

/// Each takes a connection. Once the server asks for a rest, the others of the round are not sent.
const AT_ONCE: usize = 8;

impl Evict for Object<Pod> {}

pub async fn pods<'p>(
    cx: &Context,
    reading: &Reading<Drained<'_>>,
    options: &Drain,
    pods: Vec<&'p Pod>,
    evictions: &mut Evictions,
) {
    let began = cx.now();
    let evict = async |pod: &'p Pod| {
        let answer = cx
            .act(reading, EVICTION, &pod.path(), request(cx, options, pod, false))
            .await;
        (pod, or_absent(answer).map(drop))
    };
    let mut answers = stream::iter(pods).map(evict).buffer_unordered(AT_ONCE);
    while let Some((pod, answer)) = answers.next().await {
        evictions.note(pod, began, answer);
    }
}

/// Asks whether the pod could be evicted now, which a budget or a webhook answers as usual.
pub async fn try_out(cx: &Context, options: &Drain, pod: &Pod) -> Result<(), Fault> {
    or_absent(request(cx, options, pod, true).await).map(drop)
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
