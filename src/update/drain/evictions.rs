//! How far a drain has come with each pod.

use super::snapshot::LeavingPod;
use crate::api::{Owner, Pod, Taint};
use crate::fault::{Fault, Kind};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Eviction {
    Untried,
    Refused(RefusedEviction),
    Evicted,
    /// It replaces one that left, in spite of the cordon. Evicting it would be a loop.
    Returned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedEviction {
    /// On the gate's own clock.
    pub at: Duration,
    pod: String,
    pub fault: Fault,
    pub tries: u32,
}

impl Eviction {
    pub fn refused_at(&self) -> Option<Duration> {
        if let Self::Refused(refusal) = self {
            Some(refusal.at)
        } else {
            None
        }
    }

    pub fn is_held_by_budget(&self) -> bool {
        matches!(self, Self::Refused(refusal) if matches!(refusal.fault.kind, Kind::Budget(_)))
    }

    /// By a busy server, for the first time. The pace of the readings says when that may be asked again.
    pub fn is_turned_away(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.fault.kind == Kind::Busy && refusal.tries == 1)
    }

    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.fault.kind == Kind::Unanswered)
    }

    /// Whether somebody has said no. A request that failed on its way is not that.
    pub fn is_refused(&self) -> bool {
        let Self::Refused(RefusedEviction { fault, tries, .. }) = self else {
            return false;
        };
        match fault.kind {
            Kind::Local | Kind::Busy => false,
            // A pod under two budgets gets a server error for good.
            Kind::Unanswered => *tries >= 3,
            _ => true,
        }
    }
}

#[derive(Default)]
pub struct Evictions {
    by_uid: HashMap<String, Eviction>,
    /// For each controller, how many readings since the cordon have shown new pods of it.
    arrivals: HashMap<String, u32>,
}

impl Evictions {
    /// Gives each pod how its eviction stands. Those that have gone though it was refused are added to `left_otherwise`.
    pub fn follow(
        &mut self,
        leaving: &mut [LeavingPod],
        is_cordoned: bool,
        left_otherwise: &mut BTreeMap<String, Fault>,
    ) {
        // Any pod may come while the cordon is off.
        if !is_cordoned {
            self.arrivals.clear();
        }
        let (mut known, earlier_arrivals) = (std::mem::take(&mut self.by_uid), self.arrivals.clone());
        for LeavingPod { pod, eviction, .. } in leaving {
            if let Some(known) = known.remove(&pod.uid) {
                *eviction = known;
            } else if let (Owner::Controller(owner), true) = (&pod.owner, is_cordoned) {
                let earlier = earlier_arrivals.get(&owner.uid).copied().unwrap_or(0);
                self.arrivals.insert(owner.uid.clone(), earlier + 1);
                // The scheduler may place one just as the cordon is set. One more means that it is pinned to this node.
                let tolerates_cordon = pod.placement.tolerates(&Taint::no_schedule(Taint::CORDON));
                let arrivals_to_evict = if tolerates_cordon { 1 } else { 2 };
                if earlier >= arrivals_to_evict {
                    *eviction = Eviction::Returned;
                }
            }
            self.by_uid.insert(pod.uid.clone(), eviction.clone());
        }
        for gone in known.into_values() {
            if let Eviction::Refused(refusal) = gone
                && matches!(refusal.fault.kind, Kind::Webhook { .. } | Kind::Budget(_))
            {
                left_otherwise.insert(refusal.pod, refusal.fault);
            }
        }
    }

    /// Whether the pod was to leave at an earlier reading.
    pub fn follows(&self, pod: &Pod) -> bool {
        self.by_uid.contains_key(&pod.uid)
    }

    pub fn may_be_evicted(&self, pod: &Pod) -> bool {
        self.by_uid.get(&pod.uid).is_some_and(|eviction| {
            *eviction == Eviction::Evicted || (eviction.is_unanswered() && !eviction.is_refused())
        })
    }

    pub fn is_held_by_budget(&self, pod: &Pod) -> bool {
        self.by_uid.get(&pod.uid).is_some_and(Eviction::is_held_by_budget)
    }

    pub fn has_returned(&self, pod: &Pod) -> bool {
        self.by_uid.get(&pod.uid) == Some(&Eviction::Returned)
    }

    /// A budget's refusal from before a surge says nothing of the pod now.
    pub fn forget_refusal(&mut self, uid: &str) {
        self.by_uid.insert(uid.to_owned(), Eviction::Untried);
    }

    pub fn note(&mut self, pod: &Pod, at: Duration, answer: Result<(), Fault>) {
        let tries = match self.by_uid.get(&pod.uid) {
            Some(Eviction::Refused(earlier)) => earlier.tries + 1,
            _ => 1,
        };
        let (uid, pod) = (pod.uid.clone(), pod.path());
        let refused = |fault| Eviction::Refused(RefusedEviction { at, pod, fault, tries });
        self.by_uid
            .insert(uid, answer.map_or_else(refused, |()| Eviction::Evicted));
    }
}
