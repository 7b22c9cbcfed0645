//! Which pods are evicted now. The order keeps applications serving, and lets a drain that cannot end do little harm.

use super::consent::{Treatment, is_stuck_job};
use super::evictions::Eviction;
use super::floors::ordinal;
use super::plan::Action;
use super::planner::Planner;
use super::snapshot::LeavingPod;
use super::vendors::{is_csi_controller, is_job};
use super::volumes;
use crate::api::Owner;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// How long a pod whose eviction was refused is left alone. It is just below the poll, which is never early.
const RETRY: Duration = Duration::from_millis(900);

/// A count that is older than this evicts nothing.
pub const OLDEST_COUNT: Duration = Duration::from_secs(5);

/// A group starts when the earlier ones have been evicted, and their moves are back or wait for this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// Their moves take nothing down, and test the other nodes at no cost.
    Harmless,
    Single,
    /// Jobs and pods with no controller, whose work is lost.
    Irreplaceable,
    /// The others may need them in order to end.
    CriticalSingle,
    /// They are down from their eviction on, so that comes late.
    Tied,
    /// CSI controllers, since nothing may detach a volume once they have gone, and critical pods that are tied.
    Last,
}

#[derive(Default)]
pub struct Order {
    /// By the pod's uid.
    pub actions: BTreeMap<String, Action>,
    /// The workloads whose pods are next, or would be with a newer count.
    pub next: BTreeSet<String>,
    /// Only one more look at every move keeps the first tied pod from going.
    pub wants_last_look: bool,
}

impl Planner<'_> {
    pub fn group(&self, leaving: &LeavingPod) -> Group {
        let pod = &leaving.pod;
        let standing = leaving.workload.as_ref().and_then(|name| self.standings.get(name));
        match self.snapshot.is_free(pod) {
            _ if is_csi_controller(pod) => Group::Last,
            false if pod.is_critical => Group::Last,
            false => Group::Tied,
            _ if pod.surged.is_some() || self.wants_surge(leaving) => Group::Harmless,
            _ if is_stuck_job(pod) || standing.is_some_and(|it| it.replicas >= 2) => Group::Harmless,
            _ if is_job(pod) || pod.owner == Owner::Nobody => Group::Irreplaceable,
            _ if pod.is_critical => Group::CriticalSingle,
            _ => Group::Single,
        }
    }

    /// The earliest group that has a move under way.
    fn earliest_moving(&self) -> Option<Group> {
        let moving = self.standings.iter().filter(|(_, standing)| standing.is_awaited());
        let groups = moving.map(|(name, standing)| {
            let own = self.snapshot.leaving_of(name);
            let usual = if standing.replicas >= 2 {
                Group::Harmless
            } else {
                Group::Single
            };
            own.map(|it| self.group(it)).min().unwrap_or(usual)
        });
        groups.min()
    }

    fn has_started(&self, group: Group, leaving: &LeavingPod, groups: &[Group]) -> bool {
        let snapshot = self.snapshot;
        let mut earlier = snapshot
            .leaving
            .iter()
            .zip(groups)
            .filter(|(_, other)| **other < group)
            .map(|(it, _)| it);
        if snapshot.is_down {
            // Pods cannot end there, so the last groups wait only until the others have been asked.
            let is_yet_to_ask =
                |it: &LeavingPod| it.needs_eviction() && !it.eviction.is_refused() && self.allow(it, &BTreeSet::new());
            return group < Group::CriticalSingle || !earlier.any(is_yet_to_ask);
        }
        let holds_up = |other: &LeavingPod| match other.needs_eviction() {
            // A storage operator's budget may be waiting for the pods that mount a claim, so no refusal holds those up.
            true => leaving.pod.claims.is_empty() || !other.eviction.is_refused(),
            false => other.eviction != Eviction::Returned && matches!(group, Group::CriticalSingle | Group::Last),
        };
        let node = &snapshot.own.node;
        let are_detached = || match &snapshot.disks_in_use {
            Some(staying) => volumes::left_behind(node, staying).0.is_empty(),
            None => node.volumes_attached.is_empty(),
        };
        (group == Group::Harmless || !snapshot.treated_as(|it| *it == Treatment::Awaited))
            && !earlier.any(holds_up)
            && (group != Group::Last || are_detached())
    }

    /// The pods that are yet to be evicted, in the order in which they get their try.
    fn queue(&self, groups: &[Group]) -> Vec<(&LeavingPod, Group)> {
        let all = self.snapshot.leaving.iter().zip(groups.iter().copied());
        let mut queue = Vec::from_iter(all.filter(|(it, _)| it.needs_eviction()));
        // An eviction with no answer may yet happen, so it keeps its place. After that, every pod gets its try in turn.
        queue.sort_by_key(|(it, _)| {
            let ordinal = ordinal(&it.pod, it.workload.as_deref().unwrap_or_default());
            (
                !it.eviction.is_unanswered(),
                it.pod.is_ready(),
                Reverse(ordinal),
                it.eviction.refused_at(),
            )
        });
        queue
    }

    /// Whether its eviction takes down a workload of one replica whose loss is not accepted.
    fn is_single_replica(&self, leaving: &LeavingPod, group: Group) -> bool {
        let Some(name) = &leaving.workload else { return false };
        matches!(group, Group::Single | Group::CriticalSingle)
            && leaving.pod.is_ready()
            && self.standings.get(name).is_some_and(|it| it.replicas == 1)
            && !self.request.accepted.accepts(name)
    }

    /// Whether its workload was counted just now, and its last refusal is long enough ago.
    fn may_be_tried(&self, leaving: &LeavingPod) -> bool {
        let (eviction, now) = (&leaving.eviction, self.snapshot.elapsed);
        let is_counted = |name: &String| {
            self.snapshot
                .members(name)
                .is_some_and(|it| now <= it.read_at + OLDEST_COUNT)
        };
        (eviction.is_turned_away() || eviction.refused_at().is_none_or(|at| now >= at + RETRY))
            && leaving.workload.as_ref().is_none_or(is_counted)
    }

    pub fn order(&self) -> Order {
        let snapshot = self.snapshot;
        let groups: Vec<Group> = snapshot.leaving.iter().map(|it| self.group(it)).collect();
        let earliest_moving = self.earliest_moving().filter(|_| !snapshot.is_down);
        let is_all_read = snapshot.counts.keys().all(|name| self.standings.contains_key(name));
        // Until a replacement has come back, single replicas go one at a time.
        let is_tested =
            snapshot.has_had_a_replacement || snapshot.is_down || self.standings.values().any(|it| !it.back.is_empty());
        let mut has_single_away = self.standings.values().any(|it| it.replicas == 1 && it.is_awaited());
        let (mut order, mut going, mut held_sets) = (Order::default(), BTreeSet::new(), BTreeSet::new());
        let mut surging = BTreeSet::new();
        for (leaving, group) in self.queue(&groups) {
            if let Some(why) = self.reason_to_put_back(leaving) {
                order.actions.insert(leaving.pod.uid.clone(), Action::PutBack(why));
                continue;
            }
            let (pod, workload) = (&leaving.pod, leaving.workload.as_ref());
            let is_started = earliest_moving.is_none_or(|earliest| earliest >= group)
                && (group == Group::Harmless || is_all_read)
                && self.has_started(group, leaving, &groups);
            order.next.extend(workload.filter(|_| is_started).cloned());
            let needs_last_look = is_started && !snapshot.is_free(pod) && !snapshot.is_last_look;
            order.wants_last_look |= needs_last_look;
            let (wants_surge, is_single) = (self.wants_surge(leaving), self.is_single_replica(leaving, group));
            let is_next = is_started
                && !needs_last_look
                && self.may_be_tried(leaving)
                && (is_tested || !is_single || !has_single_away)
                && workload.is_none_or(|name| !held_sets.contains(name));
            // A workload surges one pod at a time.
            let is_due = is_next
                && if wants_surge {
                    surging.insert(workload)
                } else {
                    self.allow(leaving, &going)
                };
            if is_due && wants_surge {
                order.actions.insert(pod.uid.clone(), Action::Surge);
                continue;
            }
            if is_due || leaving.eviction.is_unanswered() {
                going.insert(pod.uid.clone());
                has_single_away |= is_single && !leaving.eviction.is_refused();
            }
            if is_due {
                order.actions.insert(pod.uid.clone(), Action::Evict);
            } else if is_started && pod.is_ready() {
                // A lower member that went first could keep this one from ever being made again.
                held_sets.extend(workload.filter(|name| ordinal(pod, name).is_some()));
            }
        }
        order
    }
}
