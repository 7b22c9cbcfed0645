//! The workloads that cannot give up the pods that they have here, even once every move that is under way has ended.

use super::floors::{is_stateful_set, lower_ordinals_are_up, quarter};
use super::moves::Standing;
use super::planner::Planner;
use super::surges::may_surge;
use super::ties::Mobility;
use crate::api::Pod;
use crate::update::workloads::Members;

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub workload: String,
    pub cause: ObstacleCause,
    /// How many Ready pods would be left.
    pub left: u32,
    pub floor: u32,
    /// No change in its other pods could mend it.
    pub is_certain: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObstacleCause {
    /// Its pods here can run nowhere else.
    Tied,
    SharedClaim(String),
    /// The scheduler has refused the replacements of those that have gone.
    NoOtherNode,
    /// The pod with this uid is down, or one is missing.
    MemberDown(Option<String>),
}

impl Planner<'_> {
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let standings = self.standings.iter().filter(|_| !self.snapshot.is_down);
        standings
            .filter_map(|(name, standing)| self.obstacle(name, standing, self.snapshot.members(name)?))
            .collect()
    }

    fn obstacle(&self, name: &str, standing: &Standing, members: &Members) -> Option<Obstacle> {
        let snapshot = self.snapshot;
        // The pods that cannot start elsewhere one by one are all away at the same time.
        let is_bound = |pod: &&Pod| snapshot.is_here(pod) && pod.is_ready() && !snapshot.is_free(pod);
        let bound: Vec<&Pod> = members.pods.iter().filter(is_bound).collect();
        let away_at_once = (bound.len() as u32).max(1);
        let (hoped_for, floor) = (self.ready_after_moves(name, standing), self.floor(name, standing));
        let left = hoped_for.saturating_sub(away_at_once);

        let is_alone = standing.ready == 1 && standing.waiting == 0;
        let can_surge = |pod: &Pod| standing.is_surged || (is_alone && may_surge(self.request, snapshot, pod, name));
        let held = snapshot
            .to_evict(name)
            .find(|pod| pod.is_ready() && !self.is_exempt(pod, name, left) && !can_surge(pod))?;
        let would_wait_for_good = self.request.is_leaving && !snapshot.is_only_node && snapshot.is_tied(held);
        let is_too_small = !bound.is_empty() && floor > 0 && standing.replicas < floor + away_at_once;
        let is_certain = would_wait_for_good || is_too_small;
        if !is_certain && left >= floor && !self.can_spare_no_member(name, standing, members, hoped_for) {
            return None;
        }

        let down = members.pods.iter().filter(|pod| !self.works(pod));
        let down = down.min_by_key(|pod| snapshot.is_here(pod));
        let cause = match bound.first().map(|pod| snapshot.mobility_of(pod)) {
            Some(Mobility::SharesClaim(claim)) if is_certain => ObstacleCause::SharedClaim(claim.clone()),
            _ if is_certain => ObstacleCause::Tied,
            _ if standing.waiting > 0 && down.is_none_or(|pod| pod.node.is_empty()) => ObstacleCause::NoOtherNode,
            _ => ObstacleCause::MemberDown(down.map(|pod| pod.uid.clone())),
        };
        Some(Obstacle {
            workload: name.to_owned(),
            cause,
            left,
            floor,
            is_certain,
        })
    }

    /// How many of its pods are Ready, or may yet become so by this drain's own moves.
    fn ready_after_moves(&self, name: &str, standing: &Standing) -> u32 {
        let snapshot = self.snapshot;
        // A pod here that has restarted will be replaced by a new one.
        let is_up = |pod: &&Pod| self.works(pod) || (pod.is_ready() && snapshot.is_here(pod));
        let up = || snapshot.pods_of(name).iter().filter(is_up);
        let ready = up().filter(|pod| !snapshot.has_returned(pod)).count();
        // A replacement that is Ready and not yet back is in `ready`, and its move is still under way.
        let replacements = up().filter(|pod| !snapshot.is_here(pod) && snapshot.is_new(name, pod));
        let counted_twice = replacements.count().saturating_sub(standing.back.len());
        let broken_here = snapshot
            .to_evict(name)
            .filter(|pod| !pod.is_ready() && snapshot.is_free(pod));
        (ready + broken_here.count()) as u32 + standing.under_way.saturating_sub(counted_twice as u32)
    }

    /// Whether a StatefulSet has a member here that could never go: a lower ordinal is down, or a quarter is already away.
    fn can_spare_no_member(&self, name: &str, standing: &Standing, members: &Members, hoped_for: u32) -> bool {
        let snapshot = self.snapshot;
        if !is_stateful_set(name) || standing.replicas < 2 || standing.under_way > 0 {
            return false;
        }
        let may_come_up = |pod: &Pod| {
            self.works(pod) || (snapshot.is_here(pod) && snapshot.is_free(pod)) || snapshot.is_new(name, pod)
        };
        let away = standing.replicas.saturating_sub(hoped_for + standing.waiting);
        snapshot.to_evict(name).filter(|pod| pod.is_ready()).any(|pod| {
            !lower_ordinals_are_up(pod, name, members, may_come_up)
                || (snapshot.is_free(pod) && away >= quarter(standing.replicas))
        })
    }
}
