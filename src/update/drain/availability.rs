//! Where each workload stands in a drain: how many of its pods are away, and whether they have come back.

use crate::api::Pod;
use crate::engine::{Check, Finding, State};
use crate::health::pods::{Trouble, describe};
use crate::text;
use crate::update::workloads::{Counts, Members, STEADY_AFTER, is_working};
use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

/// A replacement that has been on its node for this long without being Ready is not merely slow.
const LONGEST_START: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    Awaited,
    Back,
    /// No other node can take the rest, so `post-start` has to see them back.
    WaitsForNode,
}

#[derive(Clone, Debug)]
pub struct Availability {
    /// How many pods its controller wants.
    pub replicas: u32,
    /// How many Ready pods have to come back.
    pub wanted: u32,
    /// The uids of its Ready pods, but for those that may be about to crash.
    pub ready: BTreeSet<String>,
    /// Those of them that have stayed Ready for long enough to serve alone.
    pub steady: BTreeSet<String>,
    pub recovery: Recovery,
    /// Of the replacements that are not Ready, the one that says the most.
    replacement: Option<(Pod, Symptom)>,
}

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Symptom {
    Unschedulable,
    Starting,
    /// It is of a new revision, so its trouble may be the application's own.
    NewRelease,
    /// It runs and stays not Ready, as a sealed Vault does. That does not point at its node.
    NeverReady,
    Failing,
}

fn symptom(pod: &Pod, counts: &Counts, now: SystemTime) -> Symptom {
    let is_starting = |reason: &str| ["ContainerCreating", "PodInitializing"].contains(&reason);
    let has_failed = pod.has_restarted() || pod.stuck().is_some_and(|(_, cause)| !is_starting(&cause.reason));
    // The Ready condition is first written by the kubelet that takes the pod.
    let is_overdue = pod.ready.age(now).is_some_and(|age| age >= LONGEST_START);
    if pod.node.is_empty() {
        if pod.unschedulable.is_some() {
            Symptom::Unschedulable
        } else {
            Symptom::Starting
        }
    } else if !counts.should_work(pod) {
        Symptom::NewRelease
    } else if has_failed || (is_overdue && pod.starts().next().is_none()) {
        Symptom::Failing
    } else if is_overdue {
        Symptom::NeverReady
    } else {
        Symptom::Starting
    }
}

impl Availability {
    /// `ready_for` tells how long a pod has stayed Ready. The recovery is as this one reading shows it.
    pub fn new(counts: &Counts, members: &Members, ready_for: impl Fn(&Pod) -> Duration, now: SystemTime) -> Self {
        let is_counted = |pod: &Pod| is_working(pod, ready_for(pod));
        let uids = |keep: &dyn Fn(&Pod) -> bool| -> BTreeSet<String> {
            members
                .pods
                .iter()
                .filter(|pod| keep(pod))
                .map(|pod| pod.uid.clone())
                .collect()
        };
        let (ready, steady) = (
            uids(&is_counted),
            uids(&|pod| pod.is_ready() && ready_for(pod) >= STEADY_AFTER),
        );
        let replacements = members
            .pods
            .iter()
            .filter(|pod| !is_counted(pod) && !counts.was_broken(pod));
        let unschedulable = replacements
            .clone()
            .filter(|pod| symptom(pod, counts, now) == Symptom::Unschedulable)
            .count();
        let replacement = replacements
            .map(|pod| (pod, symptom(pod, counts, now)))
            .max_by_key(|(_, symptom)| *symptom);
        let wanted = counts.wanted(members.replicas);
        let recovery = match replacement {
            _ if ready.len() as u32 >= wanted => Recovery::Back,
            // The others that fail then replace pods which did not work before either.
            _ if (ready.len() + unschedulable) as u32 >= wanted => Recovery::WaitsForNode,
            // A StatefulSet makes no further pod until this one runs.
            Some((_, Symptom::Unschedulable)) => Recovery::WaitsForNode,
            _ => Recovery::Awaited,
        };
        Self {
            // With no scale to go by, a twin that is not Ready still shows that it wants two.
            replicas: members.replicas.unwrap_or(wanted.max(members.pods.len() as u32)),
            wanted,
            ready,
            steady,
            recovery,
            replacement: replacement.map(|(pod, symptom)| (pod.clone(), symptom)),
        }
    }

    /// Whether its failure to come back should stop the whole rollout, and not only this drain.
    pub fn halts(&self) -> bool {
        self.recovery == Recovery::Awaited
            && self
                .replacement
                .as_ref()
                .is_some_and(|(_, symptom)| *symptom >= Symptom::NeverReady)
    }

    /// For one that is not back.
    pub fn finding(&self, name: &str, now: SystemTime) -> Finding {
        let (shown, accept) = (
            text::quote(name),
            format!("if this loss is meant, add --accept-loss {}", text::shell_word(name)),
        );
        let tally = format!("{} of its {} pods are Ready", self.ready.len(), self.wanted);
        let finding = |detail: &str| Finding::new(Check::Drain, name, State::Fail, format!("{tally}; {detail}"));
        let Some((pod, symptom)) = &self.replacement else {
            let namespace = name.split('/').nth(1).unwrap_or_default();
            return finding("no replacement has been made")
                .brief(format!("{shown} has no replacement"))
                .next_step(format!(
                    "look for a quota or a webhook with kubectl get events -n {}; {accept}",
                    text::shell_word(namespace)
                ));
        };
        let (trouble, node) = (Trouble::of(pod, now), text::quote(&pod.node));
        let place = if node.is_empty() {
            String::new()
        } else {
            format!(" on {node}")
        };
        let finding = finding(&format!("pod {}{place}: {}", text::quote(&pod.name), trouble.detail));
        match symptom {
            Symptom::Failing => finding
                .brief(format!(
                    "{shown} fails on {node}{}, so {node} is the suspect",
                    trouble.reason
                ))
                .next_step(format!(
                    "look at {node}, which its update may have broken: {}; {accept}",
                    describe(pod)
                )),
            Symptom::Unschedulable => finding
                .brief(format!("{shown} has a replacement that no other node can take"))
                .next_step(format!("make room for it: {}; {accept}", describe(pod))),
            _ => finding
                .brief(format!("{shown} has a replacement that is not Ready{}", trouble.reason))
                .next_step(format!(
                    "{}; if it is only slow, allow a longer --timeout; {accept}",
                    describe(pod)
                )),
        }
    }
}
