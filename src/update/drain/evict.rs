//! Carries out what a plan has for each pod: an eviction, a surge, or the end of one.

use super::memory::Memory;
use super::options::Drain;
use super::order::OLDEST_COUNT;
use super::plan::Action;
use super::snapshot::{LeavingPod, Snapshot};
use super::surges::NoSurge;
use crate::api::{Cluster, Pod};
use crate::engine::{Context, Reading, Stage};
use crate::fault::{Fault, Kind, or_absent};
use crate::update::surge::{self, AT_ONCE, EVICTION, PUT_BACK, PatchAccess, SURGE};
use futures_util::{StreamExt, stream};

enum ActionResult {
    Eviction(Result<(), Fault>),
    /// The pod is evicted with no surge from now on.
    SurgeForbidden(NoSurge),
    PutBack(NoSurge),
    /// The next reading shows what became of it.
    Patch(Result<(), Fault>),
}

pub async fn carry_out(
    cx: &Context,
    reading: &Reading<impl Stage<Snapshot = Snapshot>>,
    options: &Drain,
    actions: &[(&LeavingPod, Action)],
    access: &mut PatchAccess,
    memory: &mut Memory,
) {
    let (began, patcher) = (cx.now(), access.cluster(cx));
    let act = async |(leaving, action): &(&LeavingPod, Action)| {
        let (pod, path) = (&leaving.pod, leaving.pod.path());
        let counted = leaving.workload.as_ref().and_then(|name| reading.members(name));
        // The evictions before it may have been slow.
        if counted.is_some_and(|members| cx.now() > members.read_at + OLDEST_COUNT) {
            return None;
        }
        let answer = match action {
            Action::Evict => {
                let eviction = cx.cluster.evict(pod, options.grace_period, false);
                ActionResult::Eviction(or_absent(cx.act(reading, EVICTION, &path, eviction).await).map(drop))
            }
            Action::Surge => start_surge(cx, reading, patcher?, pod).await?,
            Action::PutBack(why) => {
                let patch = surge::put_back(patcher?, pod, pod.surged.as_ref()?);
                match cx.act(reading, PUT_BACK, &path, patch).await {
                    Ok(()) => ActionResult::PutBack(NoSurge::because(why)),
                    failure => ActionResult::Patch(failure),
                }
            }
        };
        Some((pod.uid.clone(), path, answer))
    };
    let (mut answers, mut is_refused) = (stream::iter(actions).map(act).buffer_unordered(AT_ONCE), false);
    while let Some(sent) = answers.next().await {
        match sent {
            Some((uid, path, ActionResult::Eviction(answer))) => memory.evictions.note(uid, path, began, answer),
            Some((uid, _, ActionResult::SurgeForbidden(reason))) => _ = memory.ruled_out.insert(uid, reason),
            Some((uid, _, ActionResult::PutBack(reason))) => {
                memory.put_back.insert(uid.clone());
                memory.ruled_out.insert(uid, reason);
            }
            Some((.., ActionResult::Patch(Err(fault)))) => {
                is_refused |= fault.kind == Kind::Refused || fault.is_denial()
            }
            Some((uid, _, ActionResult::Patch(Ok(())))) => memory.evictions.forget_refusal(&uid),
            None => {}
        }
    }
    drop(answers);
    if is_refused {
        access.doubt();
    }
}

async fn start_surge(
    cx: &Context,
    reading: &Reading<impl Stage<Snapshot = Snapshot>>,
    patcher: &Cluster,
    pod: &Pod,
) -> Option<ActionResult> {
    if let Some(refusal) = lasting_refusal(cx, pod).await {
        return Some(ActionResult::Eviction(Err(refusal)));
    }
    let patch = surge::take_out(patcher, pod, reading.surges.get(&pod.uid)?.as_ref().ok()?, false);
    Some(match cx.act(reading, SURGE, &pod.path(), patch).await {
        Err(Fault {
            kind: Kind::Webhook { name, .. },
            ..
        }) => ActionResult::SurgeForbidden(NoSurge::Because(format!("{name} forbids a change to its pod"))),
        answer => ActionResult::Patch(answer),
    })
}

/// The answer that the pod's eviction would get even with a second pod running. Nothing is evicted.
pub async fn lasting_refusal(cx: &Context, pod: &Pod) -> Option<Fault> {
    let refusal = or_absent(cx.cluster.evict(pod, None, true).await).err()?;
    let Kind::Budget(words) = &refusal.kind else {
        return Some(refusal);
    };
    // "The disruption budget NAME needs 1 healthy pods and has 1 currently".
    let name = words.split(' ').nth(3).unwrap_or_default();
    match cx.peers().disruption_budget(&pod.namespace, name).await {
        Ok(Some(budget)) if budget.is_met_by_one_more_pod => None,
        Err(fault) if !fault.is_lasting_denial() => Some(fault),
        _ => Some(refusal),
    }
}
