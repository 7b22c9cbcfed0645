//! What a drain says. Only what holds it up blocks, and a pod that merely waits for its turn is not named.

mod moves;
mod obstacles;

pub use moves::moves;
pub use obstacles::obstacles;

use super::consent::Treatment;
use super::evictions::Eviction;
use super::moves::Standing;
use super::options::Request;
use super::plan::Plan;
use super::snapshot::Snapshot;
use super::surges::NoSurge;
use super::volumes;
use crate::api::{PREPARE_FOR_DRAINS, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::{Fault, Kind};
use crate::health::pods::{Trouble, describe};
use crate::text;

/// On a node that is down pods cannot end, so whatever is left there is a note and the repair goes on.
fn failure(snapshot: &Snapshot, subject: &str, detail: &str) -> Finding {
    if snapshot.is_down {
        Check::Drain.note(subject, format!("{detail}; left, as the node is down"))
    } else {
        Check::Drain.fail(subject, detail)
    }
}

/// `what` is said of the pod: "has no controller".
fn about_pod(snapshot: &Snapshot, pod: &Pod, what: &str) -> Finding {
    failure(snapshot, &pod.path(), &format!("it {what}")).brief(format!("pod {} {what}", pod.path()))
}

fn loss(workload: &str, left: u32) -> String {
    format!("{}={left}", text::shell_word(workload))
}

/// All of a drain that is under way.
pub fn drain(request: Request<'_>, snapshot: &Snapshot, plan: &Plan, out: &mut Assessment) {
    if !snapshot.own.node.is_cordoned {
        out.add(Check::Cordon.fail("cordon", "its cordon was lifted during the drain"));
    }
    // The summary has room for only a few, so what says the most comes first.
    moves(snapshot, plan, Standing::halts, out);
    obstacles(request, snapshot, plan, out);
    let is_stopped = out
        .findings
        .iter()
        .any(|finding| finding.check == Check::Drain && finding.state == State::Fail);
    staying(snapshot, out);
    for leaving in snapshot.leaving.iter().filter(|it| it.needs_eviction()) {
        if let Eviction::Refused(refused) = &leaving.eviction {
            out.add(refusal(&leaving.pod, &refused.fault, snapshot));
        }
    }
    if !is_stopped {
        moves(snapshot, plan, |standing| !standing.halts(), out);
        endings(snapshot, out);
    }
    departures(snapshot, plan, out);

    let open = Vec::from_iter(
        snapshot
            .leaving
            .iter()
            .filter(|it| it.needs_eviction() && !matches!(it.eviction, Eviction::Refused(_)))
            .map(|it| it.pod.path()),
    );
    let mut not_evicted = format!("not evicted yet: {}", text::some_of(&open, ", "));
    if !snapshot.stopping_nodes.is_empty() {
        let nodes = text::quote(&text::some_of(&Vec::from_iter(&snapshot.stopping_nodes), ", "));
        not_evicted += &format!("; pods on a node that holds a turn are not counted on: {nodes}");
    }
    let is_confirmed = snapshot.is_last_look && (snapshot.peers.is_some() || request.budget.is_none());
    out.add(match (plan.is_over && is_confirmed, open.is_empty(), out.is_clear()) {
        (false, true, true) => Check::Drain.pending("pods", "every move is being read once more"),
        (false, false, true) => Check::Drain.pending("pods", not_evicted),
        (_, false, _) => Check::Drain.note("pods", not_evicted),
        (_, true, _) => Check::Drain.pass("pods", "none is left to evict"),
    });
}

/// The pods that are at work, and those that stay for a reason that is worth a note.
pub fn staying(snapshot: &Snapshot, out: &mut Assessment) {
    for (pod, treatment) in &snapshot.staying {
        let path = pod.path();
        match treatment {
            Treatment::Awaited => {
                let what = if pod.is_not_to_be_disrupted {
                    "is annotated karpenter.sh/do-not-disrupt"
                } else {
                    "runs to completion"
                };
                let step = format!(
                    "allow a longer --timeout, or add --evict-jobs to lose its work; to see how far it is: {}",
                    describe(pod)
                );
                let finding = failure(snapshot, &path, &format!("it {what}, and is left to finish"));
                out.add(
                    finding
                        .brief(format!("pod {path} has yet to finish"))
                        .next_step(step)
                        .waived_by("--evict-jobs"),
                );
            }
            Treatment::GuardsNodes(service) => {
                let service = text::quote(service);
                out.add(Check::Drain.note(&path, format!("it stays, since no cordon may be lifted without the webhook behind {service}, and no other node can take it")));
            }
            Treatment::CannotEnd => {
                out.add(Check::Drain.note(
                    &path,
                    "it is still there after its grace period, and is left, so that the fix gets through",
                ));
            }
            _ if !pod.held_by_finalizers.is_empty() => {
                let finalizers = text::quote(&pod.held_by_finalizers.join(", "));
                out.add(Check::Drain.note(
                    &path,
                    format!("its containers have ended, and only the finalizer {finalizers} keeps it"),
                ));
            }
            _ => {}
        }
    }
}

pub fn refusal(pod: &Pod, fault: &Fault, snapshot: &Snapshot) -> Finding {
    let budgets = format!("kubectl get pdb -n {}", text::shell_word(&pod.namespace));
    let (what, step) = match &fault.kind {
        Kind::Budget(words) if !pod.is_ready() => (
            format!(
                "is broken{}, and its budget holds it all the same ({words})",
                Trouble::of(pod, snapshot.now).reason
            ),
            format!("mend the pod, or set the budget's unhealthyPodEvictionPolicy to AlwaysAllow: {budgets}"),
        ),
        Kind::Budget(words) => (
            format!("is held by its budget ({words})"),
            format!("bring another replica up, or change the budget: {budgets}"),
        ),
        Kind::Webhook { name, message } => (
            format!("is held by the webhook {name} ({message})"),
            fault.next_step.clone().unwrap_or_default(),
        ),
        Kind::NamespaceTerminating => (
            "is in a terminating namespace, which has yet to delete it".into(),
            describe(pod),
        ),
        _ => (
            format!("cannot be evicted: {}", fault.cause),
            fault.next_step.clone().unwrap_or_else(|| describe(pod)),
        ),
    };
    about_pod(snapshot, pod, &what).next_step(step)
}

pub fn still_terminating(pod: &Pod, snapshot: &Snapshot) -> Finding {
    let mut step = describe(pod);
    if pod.is_stuck_terminating() {
        step += "; if only the update can mend this node, park it first, and the drain leaves such pods";
    }
    about_pod(snapshot, pod, "is still terminating").next_step(step)
}

/// The pods that have yet to end, and the volumes that have yet to detach.
fn endings(snapshot: &Snapshot, out: &mut Assessment) {
    for leaving in snapshot
        .leaving
        .iter()
        .filter(|it| !it.needs_eviction() && it.eviction != Eviction::Returned)
    {
        out.add(still_terminating(&leaving.pod, snapshot));
    }
    let Some(staying) = &snapshot.disks_in_use else { return };
    let (attached, doubtful) = volumes::left_behind(&snapshot.own.node, staying);
    for name in attached {
        out.add(
            failure(snapshot, name, "this volume is still attached")
                .brief(format!("volume {} is still attached", text::quote(name)))
                .next_step("kubectl get volumeattachments, and read the CSI driver's log"),
        );
    }
    for name in doubtful {
        out.add(Check::Drain.note(
            name,
            "not awaited: it is in use, and may be that of a pod which stays and whose volume cannot be told",
        ));
    }
}

/// One note for all the pods whose surges lack only a prepared cluster.
pub fn unprepared<'a>(mut reasons: impl Iterator<Item = &'a NoSurge>, out: &mut Assessment) {
    if let Some(reason) = reasons.find(|reason| matches!(reason, NoSurge::Unprepared(_))) {
        let detail = format!("no replacement can be started first, since {}", reason.why());
        out.add(
            Check::Drain
                .note("single replicas", detail)
                .next_step(PREPARE_FOR_DRAINS),
        );
    }
}

/// What has become of the pods that have left, where that is worth a note.
fn departures(snapshot: &Snapshot, plan: &Plan, out: &mut Assessment) {
    let held = snapshot.leaving.iter().filter(|it| it.eviction.is_held_by_budget());
    let reasons_of_held = held.filter_map(|it| snapshot.surges.get(&it.pod.uid)?.as_ref().err());
    unprepared(snapshot.departures.not_surged.values().chain(reasons_of_held), out);
    for (name, reason) in &snapshot.departures.not_surged {
        let detail = "it has one replica, so it is down until its replacement is Ready";
        out.add(match reason {
            NoSurge::Because(why) => Check::Drain.note(name, format!("{detail}: {why}")),
            NoSurge::Unprepared(_) => Check::Drain.note(name, detail),
        });
    }
    for (name, standing) in &plan.standings {
        let Standing { ready, waiting, .. } = standing;
        out.findings.extend(
            match &standing.may_need {
                Some(needed) => Some(format!(
                    "it is not awaited, since it may need {}, which waits for this node",
                    text::quote(needed)
                )),
                None if *waiting > 0 && *ready == 0 => {
                    Some("no other node takes it, so it is down until this node is back".into())
                }
                None if *waiting > 0 => Some(format!(
                    "no other node takes {waiting} of its pods, so {ready} serve until this node is back"
                )),
                None => None,
            }
            .map(|detail| Check::Drain.note(name, detail)),
        );
    }
    for (name, node) in &snapshot.departures.preemptions {
        out.add(Check::Drain.note(
            name,
            format!("a replacement preempted other pods on {}", text::quote(node)),
        ));
    }
    for leaving in snapshot.leaving.iter().filter(|it| it.eviction == Eviction::Returned) {
        out.add(Check::Drain.note(
            &leaving.pod.path(),
            "it came back in spite of the cordon, which it tolerates or bypasses, and stays",
        ));
    }
    for (path, fault) in &snapshot.departures.left_otherwise {
        let who = match &fault.kind {
            Kind::Webhook { name, message } => format!("the webhook {name} ({message})"),
            _ => "its budget".into(),
        };
        out.add(Check::Drain.note(
            path,
            format!("its eviction was refused by {who}, and something else then removed it"),
        ));
    }
}
