//! What the commands that count nodes keep of each, so that 5,000 fit in a few megabytes.

use super::relapses::Relapses;
use crate::api::{Cluster, Condition, Node, Owner, Pod, READY, Selector, Taint, ago};
use crate::engine::{Check, Finding, digest};
use crate::fault::Fault;
use crate::health::rules::Rules;
use crate::health::{halt, node};
use crate::host;
use crate::liveness::downtime::DOWN_AFTER;
use crate::state::{CordonOwner, NodeState, Phase};
use crate::text;
use std::time::SystemTime;

const MAINTENANCE: [&str; 2] = ["DrainInProgress", "MaintenanceInProgress"];

#[derive(Clone, Debug)]
pub struct Peer {
    pub name: String,
    pub boot_id: String,
    pub phase: Phase,
    /// It is halted, and no new update has begun on it.
    pub is_stuck_at_halt: bool,
    pub is_selected: bool,
    pub is_ready: bool,
    /// The control plane has stopped hearing from its kubelet.
    pub is_silent: bool,
    /// It has not been Ready for so long that its stop changes nothing. Set only for the node that asks to stop.
    pub is_long_down: bool,
    pub is_cordoned: bool,
    pub has_reported: bool,
    pub is_being_deleted: bool,
    pub is_etcd: bool,
    /// A control-plane node of a distribution that does not mark its etcd members with a role.
    pub may_run_etcd: bool,
    pub vote: Vote,
    /// What blocks under the health rules, apart from a cordon and a halt.
    pub faults: Vec<Finding>,
    pub halt: Option<Box<Finding>>,
    /// Its halt, and those of its faults that are not part of a dip of Ready, in brief.
    pub degraded_by: Vec<String>,
    /// Why it counts as down though it may read Ready.
    pub turn: Option<Box<Finding>>,
    /// As [`NodeState::unconfirmed_turn`] gives it.
    pub unconfirmed_turn: Option<Box<(String, Phase)>>,
    pub has_our_cordon: bool,
    /// Somebody else's drain or maintenance is under way on it.
    pub maintenance: Option<Box<Finding>>,
    /// One value for all its fingerprints, so that a spare node that flaps does not restart the others' hold.
    pub fingerprint: u64,
}

/// What is known of a node's etcd member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Vote {
    NoObjection,
    /// Inside etcd's count, and of no help to it, for this reason.
    Dead(String),
    /// Its machine goes for good, and etcd counts it until its Node is deleted.
    Left,
    /// A learner, or no member.
    Outside,
    /// The etcd pods could not be listed.
    Unseen(Box<Fault>),
}

impl Peer {
    pub fn of(node: &Node, rules: &Rules, selector: Option<&Selector>, now: SystemTime) -> Self {
        let faults = node::judge_machine(rules, node, now)
            .into_iter()
            .filter(Finding::blocks);
        let mut faults: Vec<Finding> = faults.map(|fault| fault.on(&node.name)).collect();
        let halt = halt::judge(node, now).map(|halt| Box::new(halt.on(&node.name)));
        if node.is_silent() {
            blame_only_its_silence(&mut faults, node, now);
        }
        faults.shrink_to_fit();
        let lasting = faults.iter().filter(|fault| degrades(fault, node, now));
        let state = NodeState::of(node);
        // k3s and RKE2 give every etcd member the role, so a server without it has another datastore.
        let marks_etcd = ["+k3s", "+rke2"]
            .iter()
            .any(|build| node.kubelet_version.contains(build));
        Self {
            degraded_by: lasting
                .map(|fault| fault.brief.clone())
                .chain(halt.iter().map(|halt| halt.subject.clone()))
                .collect(),
            halt,
            is_long_down: false,
            is_selected: selector.is_none_or(|selector| selector.matches(&node.labels)),
            phase: state.phase(),
            is_stuck_at_halt: state.phase() == Phase::Halted && !state.may_be_stopping(),
            is_ready: node.is_ready(),
            is_silent: node.is_silent(),
            is_cordoned: node.is_cordoned,
            has_reported: node.has_reported(),
            is_being_deleted: node.is_being_deleted,
            is_etcd: node.is_etcd(),
            may_run_etcd: node.is_control_plane() && !marks_etcd,
            vote: vote(node, &state),
            faults,
            turn: held_turn(node, &state, now).map(Box::new),
            unconfirmed_turn: state.unconfirmed_turn().map(Box::new),
            has_our_cordon: state.cordon == Some(CordonOwner::Us),
            maintenance: maintenance(node).map(Box::new),
            // A sum, so that the order of the conditions does not matter.
            fingerprint: node::fingerprints(rules, node).fold(0, |sum, fingerprint| {
                sum.wrapping_add(digest((fingerprint.key, fingerprint.value)))
            }),
            name: node.name.clone(),
            boot_id: node.boot_id.clone(),
        }
    }

    /// Makes one of each Node that `list` shows it, and counts those that have relapsed as halted.
    pub async fn list(
        cluster: &Cluster,
        rules: &Rules,
        selector: Option<&Selector>,
        list: impl AsyncFnOnce(&mut dyn FnMut(Node) -> Self) -> Result<Vec<Self>, Fault>,
    ) -> Result<Vec<Self>, Fault> {
        let now = host::now();
        let mut relapses = Relapses::new(rules, now);
        let mut convert = |node: Node| {
            let peer = Self::of(&node, rules, selector, now);
            relapses.see(&node, peer.faults.is_empty());
            peer
        };
        let mut peers = list(&mut convert).await?;
        let mut relapses = relapses.finish(cluster).await?;
        for peer in &mut peers {
            if let Some(relapse) = relapses.remove(&peer.name) {
                (peer.phase, peer.is_stuck_at_halt) = (Phase::Halted, true);
                peer.degraded_by.push(relapse.subject.clone());
                peer.halt = Some(relapse.into());
            }
        }
        Ok(peers)
    }

    /// Its place in an order that all nodes agree on: confirmed turns first, and then the others as they were asked for.
    pub fn place_in_line(&self) -> (Option<&str>, &str) {
        (self.unconfirmed_turn.as_ref().map(|turn| &*turn.0), &self.name)
    }

    /// As it will be once it has withdrawn a turn that is not confirmed.
    pub fn withdraw_turn(&mut self) {
        if let Some(turn) = self.unconfirmed_turn.take() {
            (self.turn, self.phase) = (None, turn.1);
            self.is_stuck_at_halt = self.phase == Phase::Halted;
        }
    }

    /// A Node that is no member neither counts nor blocks others.
    pub fn is_member(&self) -> bool {
        self.has_reported && !self.is_being_deleted && self.phase != Phase::Leaving
    }

    /// Why its update counts as unfinished.
    pub fn unfinished_update(&self) -> Option<Finding> {
        if self.turn.is_some() || !self.has_our_cordon {
            return self.turn.as_deref().cloned();
        }
        let name = text::shell_word(&self.name);
        let step = format!("a passing node-gate post-start on {name} lifts the cordon; so does node-gate reset there");
        let detail = if self.phase == Phase::Parked {
            "parked, and no post-start has passed since"
        } else {
            "cordoned by pre-stop, and its update is unfinished"
        };
        Some(Check::Cordon.fail("update", detail).next_step(step).on(&self.name))
    }

    /// Takes in the cluster's etcd pods. Where etcd does not run in static pods, they say nothing.
    pub fn weigh_etcd_pods(&mut self, pods: &Result<Vec<Pod>, Fault>) {
        if self.vote != Vote::NoObjection {
            return;
        }
        let pods = match pods {
            Ok(pods) => pods.iter().filter(|pod| pod.owner == Owner::Kubelet),
            Err(fault) => return self.vote = Vote::Unseen(fault.clone().into()),
        };
        let mut own = pods.clone().filter(|pod| pod.node == self.name).peekable();
        if own.peek().is_none() && pods.count() > 0 {
            // The kubelet deletes the mirror pod when the manifest is taken away.
            self.vote = Vote::Dead("its etcd pod is missing".into());
        } else if let Some(pod) = own.find(|pod| !pod.is_ready()) {
            self.vote = Vote::Dead(format!("its etcd pod {} is not Ready", text::quote(&pod.name)));
        }
    }

    /// The note that names a Node which is left out of the count.
    pub fn left_out(&self, check: Check) -> Option<Finding> {
        let why = if self.phase == Phase::Leaving {
            "is leaving for good"
        } else if self.has_reported {
            "is being deleted"
        } else {
            "has never reported its status"
        };
        let note = || {
            check
                .note("Node", format!("{why}, so it is not counted"))
                .on(&self.name)
        };
        (!self.is_member()).then(note)
    }
}

/// A degraded node is judged more leniently, so what only comes with a dip of Ready must not make it one.
fn degrades(fault: &Finding, node: &Node, now: SystemTime) -> bool {
    match fault.check {
        Check::Runtime => node.is_ready(),
        Check::Taint if Taint::NOT_READY.contains(&&*fault.subject) => {
            let since_change = node.ready().and_then(|ready| ready.age(now));
            node.is_ready() && since_change.is_some_and(|age| age >= DOWN_AFTER)
        }
        Check::Condition if !node.is_ready() => {
            // When a kubelet falls silent, all of its conditions are set to Unknown.
            let mut unknown = node.conditions.iter().filter(|condition| condition.status == "Unknown");
            !fault.subject.eq_ignore_ascii_case(READY) && !unknown.any(|condition| condition.is(&fault.subject))
        }
        _ => true,
    }
}

/// A silent kubelet turns all of its conditions Unknown and brings taints, none of which is worth looking into.
fn blame_only_its_silence(faults: &mut Vec<Finding>, node: &Node, now: SystemTime) {
    let is_about_ready = |fault: &Finding| fault.check == Check::Condition && fault.subject.eq_ignore_ascii_case(READY);
    let Some(ready) = faults.iter_mut().find(|fault| is_about_ready(fault)) else {
        return;
    };
    let name = text::shell_word(&node.name);
    ready.next_step = Some(format!(
        "its kubelet is silent, so look at the machine; if it is gone for good: kubectl delete node {name}"
    ));
    faults.retain(|fault| is_about_ready(fault) || degrades(fault, node, now));
}

fn maintenance(node: &Node) -> Option<Finding> {
    let is_under_way =
        |condition: &&Condition| condition.is_true() && MAINTENANCE.iter().any(|kind| condition.is(kind));
    let condition = node.conditions.iter().find(is_under_way)?;
    let finding = Check::Condition.fail(condition.name(), "it counts as a cordoned node does");
    Some(
        finding
            .brief(condition.in_brief())
            .next_step("wait for that work to end")
            .on(&node.name),
    )
}

fn vote(node: &Node, state: &NodeState) -> Vote {
    let no_voter = node
        .conditions
        .iter()
        .find(|condition| condition.is("EtcdIsVoter") && condition.status == "False");
    match (no_voter, node.ready()) {
        (Some(condition), _) if matches!(&*condition.reason, "MemberIsLearner" | "NotAMember") => Vote::Outside,
        _ if state.leaving().is_some() => Vote::Left,
        (_, Some(ready)) if !node.is_ready() => Vote::Dead(ready.in_brief()),
        (Some(condition), _) => Vote::Dead(condition.in_brief()),
        _ if node.is_being_deleted => Vote::Dead("being deleted".into()),
        _ => Vote::NoObjection,
    }
}

/// The finding for a selector that leaves nothing to count, which is most likely a typo.
pub fn nothing_selected(check: Check, selector: &Selector) -> Finding {
    check
        .fail("selector", format!("no Node matches the selector {}", selector.text))
        .next_step("kubectl get nodes --show-labels")
}

/// Why others count the node as down, if it holds a turn or might.
fn held_turn(node: &Node, state: &NodeState, now: SystemTime) -> Option<Finding> {
    if state.record.is_err() {
        let detail = "its record cannot be read, so it may hold a turn";
        let step = format!(
            "run node-gate reset on {}, which removes the record",
            text::shell_word(&node.name)
        );
        return Some(turn(node, "has a record that cannot be read", detail).next_step(step));
    }
    let since = state.readable_record()?.turn.as_ref()?;
    Some(turn(
        node,
        "holds a turn",
        &format!("holds a turn, taken{}", ago(since, now)),
    ))
}

fn turn(node: &Node, brief: &str, detail: &str) -> Finding {
    let name = text::shell_word(&node.name);
    let step = format!(
        "wait for its update to finish; if nothing will finish it, run node-gate post-start on {name}, \
         or kubectl delete node {name} if it is gone for good"
    );
    Check::Turn
        .fail("turn", detail)
        .brief(brief)
        .next_step(step)
        .on(&node.name)
}
