//! What a drain makes of one snapshot. It is pure, and the dry run prints it.

use super::Shortfall;
use super::consent::Treatment;
use super::evictions::Eviction;
use super::moves::{self, Standing, Standings};
use super::obstacles::Obstacle;
use super::options::Request;
use super::order::Order;
use super::planner::Planner;
use super::snapshot::{LeavingPod, Snapshot};
use super::{suspects, volumes};
use crate::api::Pod;
use crate::health::readiness::LONGEST_START;
use crate::state::Suspect;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Evict,
    /// Start its replacement first.
    Surge,
    /// Give its surge up, for this reason.
    PutBack(&'static str),
}

pub struct Plan {
    pub standings: Standings,
    pub obstacles: Vec<Obstacle>,
    pub suspects: Vec<Suspect>,
    /// What to do now, by the pod's uid.
    pub actions: BTreeMap<String, Action>,
    /// The first tied pod goes, so the moves that are back are finished. Applications do fail while their database is away.
    pub finishes_moves: bool,
    /// Every pod and volume is gone, and every move is back or waits for this node.
    pub is_over: bool,
    /// Every move has to be read once more, before the first tied pod goes or before the pass.
    pub wants_last_look: bool,
    /// The workloads that need not be read at every reading.
    pub at_rest: BTreeSet<String>,
}

fn lacks_consent(snapshot: &Snapshot) -> bool {
    !snapshot.is_down && snapshot.treated_as(|it| matches!(it, Treatment::NeedsConsent { .. }))
}

/// Pods cannot end on a node that is down, so it is enough that each has been asked to, or has to stay.
fn has_asked_for_all(planner: &Planner<'_>) -> bool {
    let mut leaving = planner.snapshot.leaving.iter();
    leaving.all(|it| !it.needs_eviction() || it.eviction.is_refused() || !planner.allow(it, &BTreeSet::new()))
}

fn has_nothing_left(snapshot: &Snapshot, standings: &Standings) -> bool {
    let are_detached = |staying: &Vec<_>| volumes::left_behind(&snapshot.own.node, staying).0.is_empty();
    snapshot.leaving.iter().all(|it| it.eviction == Eviction::Returned)
        && !snapshot.treated_as(|it| *it == Treatment::Awaited)
        && !standings.values().any(Standing::is_awaited)
        && snapshot.disks_in_use.iter().all(are_detached)
}

impl Plan {
    pub fn new(request: Request<'_>, snapshot: &Snapshot) -> Self {
        let all_standings = moves::standings(request, snapshot);
        let standings = &all_standings;
        let planner = Planner {
            request,
            snapshot,
            standings,
        };
        let (obstacles, suspects) = (planner.obstacles(), suspects::follow(snapshot, standings));
        let has_failure = !snapshot.is_down && standings.values().any(|it| it.is_awaited() && !it.failing.is_empty());
        // A drain that is not going to end should take down no more than it has.
        let is_held = has_failure || !suspects.is_empty() || !obstacles.is_empty() || lacks_consent(snapshot);
        let order = if is_held { Order::default() } else { planner.order() };

        let is_at_rest = |(name, standing): &(&String, &Standing)| {
            !is_held && standing.under_way + standing.waiting == 0 && !order.next.contains(*name)
        };
        let is_over = snapshot.counts.len() == standings.len()
            && if snapshot.is_down {
                has_asked_for_all(&planner)
            } else {
                !is_held && has_nothing_left(snapshot, standings)
            };
        let is_bound = |it: &LeavingPod| order.actions.contains_key(&it.pod.uid) && !snapshot.is_free(&it.pod);
        Self {
            finishes_moves: snapshot.leaving.iter().any(is_bound),
            at_rest: standings
                .iter()
                .filter(is_at_rest)
                .map(|(name, _)| name.clone())
                .collect(),
            wants_last_look: order.wants_last_look || (is_over && !snapshot.is_last_look),
            is_over,
            standings: all_standings,
            obstacles,
            suspects,
            actions: order.actions,
        }
    }

    /// For asking its rules about pods whose time has not come.
    pub fn planner<'a>(&'a self, request: Request<'a>, snapshot: &'a Snapshot) -> Planner<'a> {
        let standings = &self.standings;
        Planner {
            request,
            snapshot,
            standings,
        }
    }

    pub fn evicts(&self, pod: &Pod) -> bool {
        self.actions.get(&pod.uid) == Some(&Action::Evict)
    }

    /// Whether it evicts a single replica whose replacement has not been started.
    pub fn takes_down(&self, leaving: &LeavingPod) -> bool {
        let pod = &leaving.pod;
        self.evicts(pod)
            && pod.is_ready()
            && pod.surged.is_none()
            && self.standing(leaving).is_some_and(|it| it.replicas == 1)
    }

    pub fn standing(&self, leaving: &LeavingPod) -> Option<&Standing> {
        self.standings.get(leaving.workload.as_ref()?)
    }

    /// The suspects on which the workload has no pod left that could clear them.
    pub fn lasting_suspects<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Suspect> {
        let is_settled = |suspect: &&Suspect| self.standings.get(&suspect.workload).is_some_and(|it| !it.is_awaited());
        self.suspects
            .iter()
            .filter(is_settled)
            .filter(|it| suspects::witnesses(it, snapshot).next().is_none())
    }

    /// Whether the drain should end now, since waiting cannot help.
    pub fn is_hopeless(&self, snapshot: &Snapshot) -> bool {
        let failing = self
            .standings
            .values()
            .filter(|it| it.is_awaited() && !snapshot.is_down)
            .flat_map(|it| &it.failing);
        // One that runs at the moment may be on its way back.
        let has_failed_for_long = |pod: &Pod| {
            snapshot
                .failing_for
                .get(&pod.uid)
                .is_some_and(|time| *time >= LONGEST_START)
                && pod.stuck().is_some()
        };
        lacks_consent(snapshot)
            || self.obstacles.iter().any(|obstacle| obstacle.is_certain)
            || self.lasting_suspects(snapshot).next().is_some()
            || failing.into_iter().any(has_failed_for_long)
    }

    /// `earlier` stands for the workloads that could not be read.
    pub fn shortfall(&self, snapshot: &Snapshot, earlier: Shortfall) -> Shortfall {
        let of = |standing: &Standing| match () {
            // The pods of a node that is down would have been lost with no drain too.
            () if standing.halts() && !snapshot.is_down => Shortfall::ReplacementsFail,
            // A surged pod is put back.
            () if standing.is_awaited() && standing.under_way > u32::from(standing.is_surged) => Shortfall::PodsAreAway,
            () if standing.waiting > 0 => Shortfall::PodsWaitForNode,
            () => Shortfall::None,
        };
        let unread = (snapshot.counts.len() > self.standings.len()).then_some(earlier);
        let suspected = (!self.suspects.is_empty()).then_some(Shortfall::ReplacementsFail);
        self.standings
            .values()
            .map(of)
            .chain(unread)
            .chain(suspected)
            .max()
            .unwrap_or_default()
    }
}
