//! How many pods the node ran. It has to keep room for that many, and may lose room that it did not use.

use super::recorded::{Comparison, Present, Recorded};
use crate::api::Node;
use crate::api::object::node::amount;
use crate::engine::{Assessment, Check};
use crate::text;
use serde::{Deserialize, Serialize};

const PODS: &str = "pods";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodCount(usize);

fn room(node: &Node) -> usize {
    node.allocatable.get(PODS).map_or(0, |pods| amount(pods) as usize)
}

impl Recorded for PodCount {
    fn take(&mut self, present: &Present<'_>) {
        let live = present.all_pods().iter().filter(|pod| pod.is_live()).count();
        // A node that is over its limit already does not have to gain room.
        self.0 = self.0.max(live.min(room(present.node)));
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let room = room(comparison.present.node);
        if room < self.0 {
            let detail = format!("room for {}, and it ran {}", text::count(room, "pod"), self.0);
            let repair = "check the kubelet's maxPods and podsPerCore";
            let loss = comparison
                .accepted
                .fall(Check::Loss, PODS, &room.to_string(), &detail, repair);
            out.add(loss.brief(format!("allocatable pods is {room}, and it ran {}", self.0)));
        }
    }
}
