//! Carries out what a plan has for each pod: an eviction, a surge, or the end of one.

use super::Drainer;
use super::order::OLDEST_COUNT;
use super::plan::Action;
use super::snapshot::{LeavingPod, Snapshot};
use super::surges::NoSurge;
use crate::api::Pod;
use crate::engine::{Context, Reading, Stage};
use crate::fault::{Fault, Kind, or_absent};
use crate::update::surge::{self, AT_ONCE, EVICTION, PUT_BACK, SURGE};
use futures_util::{StreamExt, stream};

enum ActionResult {
    Eviction(Result<(), Fault>),
    /// To a surge, or to the end of one. The next reading shows what became of it.
    Patch(Result<(), Fault>),
}

impl Drainer<'_> {
    pub(super) async fn carry_out(
        &mut self,
        cx: &Context,
        reading: &Reading<impl Stage<Snapshot = Snapshot>>,
        actions: &[(&LeavingPod, Action)],
    ) {
        let (began, patcher, options) = (cx.now(), self.patch_access.cluster(cx), self.request.options);
        let send = async |LeavingPod { pod, workload, .. }: &LeavingPod, action: Action| {
            let counted = workload.as_ref().and_then(|name| reading.members(name));
            // The evictions before it may have been slow.
            if counted.is_some_and(|members| cx.now() > members.read_at + OLDEST_COUNT) {
                return None;
            }
            Some(match action {
                Action::Evict => {
                    let eviction = cx.cluster.evict(pod, options.grace_period, false);
                    ActionResult::Eviction(or_absent(cx.act(reading, EVICTION, &pod.path(), eviction).await).map(drop))
                }
                Action::Surge => {
                    let patch = surge::take_out(patcher?, pod, reading.surges.get(&pod.uid)?.as_ref().ok()?, false);
                    match lasting_refusal(cx, pod).await {
                        Some(refusal) => ActionResult::Eviction(Err(refusal)),
                        None => ActionResult::Patch(cx.act(reading, SURGE, &pod.path(), patch).await),
                    }
                }
                Action::PutBack(_) => {
                    let patch = surge::put_back(patcher?, pod, pod.surged.as_ref()?);
                    ActionResult::Patch(cx.act(reading, PUT_BACK, &pod.path(), patch).await)
                }
            })
        };
        let mut answers = stream::iter(actions)
            .map(async |&(leaving, action)| (&leaving.pod, action, send(leaving, action).await))
            .buffer_unordered(AT_ONCE);
        let (memory, mut is_refused) = (&mut self.memory, false);
        while let Some((pod, action, answer)) = answers.next().await {
            let Some(answer) = answer else { continue };
            match (action, answer) {
                (_, ActionResult::Eviction(answer)) => memory.evictions.note(pod, began, answer),
                (Action::PutBack(why), ActionResult::Patch(Ok(()))) => {
                    memory.put_back.insert(pod.uid.clone());
                    memory.ruled_out.insert(pod.uid.clone(), NoSurge::because(why));
                }
                (_, ActionResult::Patch(Ok(()))) => memory.evictions.forget_refusal(&pod.uid),
                (Action::Surge, ActionResult::Patch(Err(ref fault)))
                    if let Kind::Webhook { name, .. } = &fault.kind =>
                {
                    let why = format!("{name} forbids a change to its pod");
                    memory.ruled_out.insert(pod.uid.clone(), NoSurge::Because(why));
                }
                (_, ActionResult::Patch(Err(fault))) => is_refused |= fault.kind == Kind::Refused || fault.is_denial(),
            }
        }
        drop(answers);
        if is_refused {
            self.patch_access.doubt();
        }
    }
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
