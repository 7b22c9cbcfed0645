//! Ends the surges that a drain has left on this node.

use super::{AT_ONCE, EVICTION, PUT_BACK, PatchAccess, put_back};
use crate::api::{PREPARE_FOR_DRAINS, Pod, PodQuery, Surged, TEMPLATE_HASH};
use crate::engine::Context;
use crate::fault::{Fault, or_absent};
use crate::health::readiness::{STEADY_AFTER, is_back, ready_for};
use crate::host;
use futures_util::{StreamExt, stream};
use std::ops::ControlFlow;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replacements {
    Trusted,
    /// Some have failed, so one that is Ready may be about to. No old pod that is still wanted goes.
    InDoubt,
}

/// Evicts each surged pod that is no longer needed, and puts the others back. `pods` are this node's.
///
/// An error is worth another try. What no try could mend is in the report.
pub async fn settle(cx: &Context, pods: &[Pod], replacements: Replacements) -> Result<(), Fault> {
    let surged = pods.iter().filter(|pod| !pod.is_terminating);
    let surged: Vec<(&Pod, &Surged)> = surged.filter_map(|pod| Some((pod, pod.surged.as_deref()?))).collect();
    let Some((first, its_surge)) = surged.first() else {
        return Ok(());
    };
    let mut access = PatchAccess::default();
    access.find(cx, pods, first, its_surge).await?;
    let settle_one = async |(pod, surged): &(&Pod, &Surged)| {
        let path = pod.path();
        if is_spare(cx, pod, surged, replacements).await? {
            let eviction = cx.cluster.evict(pod, None, false);
            match or_absent(cx.journal.send(EVICTION, &path, eviction).await) {
                Err(fault) if !fault.is_passing() => {}
                answer => return answer.map(drop),
            }
        }
        let Some(cluster) = access.cluster(cx) else {
            let fault = Fault::new(format!(
                "no credential may change it until this is run: {PREPARE_FOR_DRAINS}"
            ));
            cx.journal.note_refusal(PUT_BACK, &path, &fault);
            return Ok(());
        };
        match cx.journal.send(PUT_BACK, &path, put_back(cluster, pod, surged)).await {
            Err(fault) if fault.is_passing() || (fault.is_denial() && !fault.is_lasting_denial()) => Err(fault),
            _ => Ok(()),
        }
    };
    let answers: Vec<_> = stream::iter(&surged)
        .map(settle_one)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await;
    answers.into_iter().collect()
}

/// Whether its ReplicaSet has all that it wants without it. What may not be read is taken to be missing.
async fn is_spare(cx: &Context, pod: &Pod, surged: &Surged, replacements: Replacements) -> Result<bool, Fault> {
    let count = async {
        let wanted = cx
            .peers()
            .replica_set_size(&pod.namespace, &surged.replica_set())
            .await?;
        let mut back = 0;
        if wanted > 0 && replacements == Replacements::Trusted {
            let query = PodQuery {
                namespace: Some(&pod.namespace),
                labels: format!("{TEMPLATE_HASH}={}", surged.hash),
            };
            let mut take = |twin: Pod| {
                let is_its_own =
                    matches!(&twin.owner, crate::api::Owner::Controller(it) if it.name == surged.replica_set());
                back += u32::from(is_its_own && is_back(&twin, ready_for(&twin, host::now()), STEADY_AFTER));
                ControlFlow::Continue(())
            };
            cx.peers().pods(&query, &mut take).await?;
        }
        Ok::<_, Fault>(back >= wanted)
    };
    match count.await {
        Err(fault) if !fault.is_passing() => Ok(pod.is_finished()),
        answer => Ok(answer? || pod.is_finished()),
    }
}
