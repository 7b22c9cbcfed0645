//! How far a drain has come with each pod.

use crate::fault::Fault;
use crate::object::{Owner, Pod};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Untried,
    /// At this time, on the gate's own clock.
    Refused(Duration, Fault),
    Evicted,
    /// It came after the cordon, as its replacement would. Evicting it would be a loop.
    Returned,
}

#[derive(Default)]
pub struct Evictions {
    /// `None` until the first list after the cordon.
    by_uid: Option<HashMap<String, Progress>>,
    /// The controllers of which a pod has come after the cordon.
    late: HashSet<String>,
}

impl Evictions {
    /// Takes in the pods that are to leave, and returns each with its progress.
    pub fn follow(&mut self, pods: Vec<Pod>) -> Vec<(Pod, Progress)> {
        let (earlier, late_before) = (self.by_uid.take(), self.late.clone());
        let mut progress_of = |pod: &Pod| match (earlier.as_ref().map(|earlier| earlier.get(&pod.uid)), &pod.owner) {
            (None, _) => Progress::Untried,
            (Some(Some(known)), _) => known.clone(),
            _ if pod.tolerates_cordon => Progress::Returned,
            // The scheduler may place one just as the cordon is set. A second means that it is pinned to this node.
            (_, Owner::Controller(owner)) if late_before.contains(owner) => Progress::Returned,
            (_, Owner::Controller(owner)) => {
                self.late.insert(owner.clone());
                Progress::Untried
            }
            _ => Progress::Untried,
        };
        let progress: Vec<Progress> = pods.iter().map(&mut progress_of).collect();
        let pods: Vec<(Pod, Progress)> = pods.into_iter().zip(progress).collect();
        self.by_uid = Some(pods.iter().map(|(pod, progress)| (pod.uid.clone(), progress.clone())).collect());
        pods
    }

    /// Whether the pod was to leave at an earlier reading.
    pub fn follows(&self, pod: &Pod) -> bool {
        self.by_uid.as_ref().is_some_and(|known| known.contains_key(&pod.uid))
    }

    pub fn set(&mut self, pod: &Pod, progress: Progress) {
        self.by_uid.get_or_insert_default().insert(pod.uid.clone(), progress);
    }
}
