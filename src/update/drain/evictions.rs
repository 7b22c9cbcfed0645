//! How far a drain has come with each pod.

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
    /// The pods that left although their eviction was refused, by their paths, with that refusal.
    pub left_otherwise: BTreeMap<String, Fault>,
}

impl Evictions {
    /// Takes in the pods that are to leave, and returns each with how its eviction stands.
    pub fn follow(&mut self, pods: Vec<Pod>, is_cordoned: bool) -> Vec<(Pod, Eviction)> {
        // Any pod may come while the cordon is off.
        if !is_cordoned {
            self.arrivals.clear();
        }
        let earlier_arrivals = self.arrivals.clone();
        let mut eviction_of = |pod: &Pod| match (self.by_uid.get(&pod.uid), &pod.owner) {
            (Some(known), _) => known.clone(),
            (None, Owner::Controller(owner)) if is_cordoned => {
                let earlier = earlier_arrivals.get(&owner.uid).copied().unwrap_or(0);
                self.arrivals.insert(owner.uid.clone(), earlier + 1);
                // The scheduler may place one just as the cordon is set. One more means that it is pinned to this node.
                let arrivals_to_evict = if pod.placement.tolerates(&Taint::no_schedule(Taint::CORDON)) {
                    1
                } else {
                    2
                };
                if earlier >= arrivals_to_evict {
                    Eviction::Returned
                } else {
                    Eviction::Untried
                }
            }
            _ => Eviction::Untried,
        };
        let eviction: Vec<Eviction> = pods.iter().map(&mut eviction_of).collect();
        let pods: Vec<(Pod, Eviction)> = pods.into_iter().zip(eviction).collect();
        for (uid, eviction) in &self.by_uid {
            if let Eviction::Refused(refusal) = eviction
                && matches!(refusal.fault.kind, Kind::Webhook { .. } | Kind::Budget(_))
                && !pods.iter().any(|(pod, _)| pod.uid == *uid)
            {
                self.left_otherwise.insert(refusal.pod.clone(), refusal.fault.clone());
            }
        }
        self.by_uid = pods
            .iter()
            .map(|(pod, eviction)| (pod.uid.clone(), eviction.clone()))
            .collect();
        pods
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

    pub fn note(&mut self, uid: String, path: String, at: Duration, answer: Result<(), Fault>) {
        let tries = if let Some(Eviction::Refused(earlier)) = self.by_uid.get(&uid) {
            earlier.tries + 1
        } else {
            1
        };
        let eviction = answer.map_or_else(
            |fault| {
                Eviction::Refused(RefusedEviction {
                    at,
                    pod: path,
                    fault,
                    tries,
                })
            },
            |()| Eviction::Evicted,
        );
        self.by_uid.insert(uid, eviction);
    }
}
