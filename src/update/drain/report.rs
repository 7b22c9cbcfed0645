//! What a drain says. Only what holds it up blocks, and a pod that merely waits for its turn is not named.

use super::consent::Treatment;
use super::evictions::Eviction;
use super::floors::{Cause, Obstacle};
use super::moves::{Standing, Symptom};
use super::options::Request;
use super::plan::Plan;
use super::snapshot::Snapshot;
use super::surges::Bar;
use super::{suspects, volumes};
use crate::api::{ALLOW_DOWNTIME, PREPARE_FOR_DRAINS, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::{Fault, Kind};
use crate::health::pods::{Trouble, describe, name_and_node};
use crate::text;
use crate::update::workloads::namespace_of;

fn note(subject: &str, detail: impl AsRef<str>) -> Finding {
    Finding::new(Check::Drain, subject, State::Note, detail)
}

/// On a node that is down pods cannot end, so whatever is left there is a note and the repair goes on.
fn failure(snapshot: &Snapshot, subject: &str, detail: &str) -> Finding {
    if snapshot.is_down {
        note(subject, format!("{detail}; left, as the node is down"))
    } else {
        Finding::new(Check::Drain, subject, State::Fail, detail)
    }
}

/// `what` is said of the pod: "has no controller".
fn about_pod(snapshot: &Snapshot, pod: &Pod, what: &str) -> Finding {
    failure(snapshot, &pod.path(), &format!("it {what}")).brief(format!("pod {} {what}", pod.path()))
}

/// The command that sets an annotation to "true". It needs no deploy.
fn annotate(pod: &Pod, key: &str) -> String {
    format!(
        "kubectl annotate pod -n {} {} {key}=true",
        text::shell_word(&pod.namespace),
        text::shell_word(&pod.name)
    )
}

fn loss(workload: &str, left: u32) -> String {
    format!("{}={left}", text::shell_word(workload))
}

/// All of a drain that is under way.
pub fn drain(request: Request<'_>, snapshot: &Snapshot, plan: &Plan, out: &mut Assessment) {
    if !snapshot.own.node.is_cordoned {
        out.add(Finding::new(
            Check::Cordon,
            "cordon",
            State::Fail,
            "its cordon was lifted during the drain",
        ));
    }
    // The summary has room for only a few, so what says the most comes first.
    moves(snapshot, plan, Standing::halts, out);
    obstacles(request, snapshot, plan, out);
    let is_stopped = out
        .findings
        .iter()
        .any(|finding| finding.check == Check::Drain && finding.state == State::Fail);
    staying(snapshot, out);
    for leaving in snapshot.leaving.iter().filter(|it| it.is_open()) {
        if let Eviction::Refused(refused) = &leaving.eviction {
            out.add(refusal(&leaving.pod, &refused.fault, snapshot));
        }
    }
    if !is_stopped {
        moves(snapshot, plan, |standing| !standing.halts(), out);
        endings(snapshot, out);
    }
    outcomes(snapshot, plan, out);

    let open = Vec::from_iter(
        snapshot
            .leaving
            .iter()
            .filter(|it| it.is_open() && !matches!(it.eviction, Eviction::Refused(_)))
            .map(|it| it.pod.path()),
    );
    let mut not_evicted = format!("not evicted yet: {}", text::some_of(&open, ", "));
    if !snapshot.stopping_nodes.is_empty() {
        let nodes = text::quote(&text::some_of(&Vec::from_iter(&snapshot.stopping_nodes), ", "));
        not_evicted += &format!("; pods on a node that holds a turn are not counted on: {nodes}");
    }
    let is_confirmed = snapshot.is_last_look && (snapshot.peers.is_some() || request.budget.is_none());
    out.add(match (plan.is_over && is_confirmed, open.is_empty(), out.is_clear()) {
        (false, true, true) => Finding::new(
            Check::Drain,
            "pods",
            State::Pending,
            "every move is being read once more",
        ),
        (false, false, true) => Finding::new(Check::Drain, "pods", State::Pending, not_evicted),
        (_, false, _) => note("pods", not_evicted),
        (_, true, _) => Finding::new(Check::Drain, "pods", State::Pass, "none is left to evict"),
    });
}

/// What keeps a drain from beginning. One run names all of it.
pub fn obstacles(request: Request<'_>, snapshot: &Snapshot, plan: &Plan, out: &mut Assessment) {
    for suspect in plan.lasting_suspects(snapshot) {
        let (workload, node) = (text::quote(&suspect.workload), text::quote(&suspect.node));
        let detail = format!("it failed on {node} and has not been back there, so {node} is still the suspect");
        let step = format!("roll a fix through {node} or park it; or run node-gate reset here if {node} is sound");
        out.add(
            failure(snapshot, &suspect.workload, &detail)
                .brief(format!("{workload} failed on {node}, so {node} is the suspect"))
                .next_step(step),
        );
    }
    for (pod, treatment) in &snapshot.staying {
        if let Treatment::NeedsConsent { loses_pod, volumes } = treatment {
            missing_consent(snapshot, pod, *loses_pod, volumes, out);
        }
    }
    out.findings
        .extend(plan.obstacles.iter().map(|it| obstacle(request, snapshot, plan, it)));
    for name in snapshot.counts.keys() {
        if let Some(Err(fault)) = snapshot.workloads.get(name) {
            out.add(Finding::unseen(Check::Drain, name, fault));
        }
    }
    if !snapshot.unread.is_empty() {
        let detail = format!(
            "it may not read {}, so the drain takes the careful side",
            snapshot.unread.join(", or ")
        );
        out.add(note("credential", detail).next_step(PREPARE_FOR_DRAINS));
    }
}

fn missing_consent(snapshot: &Snapshot, pod: &Pod, loses_pod: bool, volumes: &[String], out: &mut Assessment) {
    let path = pod.path();
    if loses_pod {
        out.add(
            failure(
                snapshot,
                &path,
                "it has no controller, so an eviction would lose it for good",
            )
            .brief(format!("pod {path} has no controller"))
            .next_step("move it, or add --evict-unmanaged")
            .waived_by("--evict-unmanaged"),
        );
    }
    if let Some(first) = volumes.first() {
        let kind = if pod.ephemeral_volumes.contains(first) {
            "ephemeral volume"
        } else {
            "emptyDir"
        };
        let detail = format!(
            "an eviction would lose any data in its {kind} {}",
            text::quote(&volumes.join(", "))
        );
        let consent = annotate(pod, "cluster-autoscaler.kubernetes.io/safe-to-evict");
        out.add(
            failure(snapshot, &path, &detail)
                .brief(format!("pod {path} has an {kind}"))
                .next_step(format!("if that data can go, add --delete-emptydir-data, or {consent}"))
                .waived_by("--delete-emptydir-data"),
        );
    }
}

fn obstacle(request: Request<'_>, snapshot: &Snapshot, plan: &Plan, obstacle: &Obstacle) -> Finding {
    let Obstacle {
        workload, left, floor, ..
    } = obstacle;
    let pods = snapshot.members(workload).map_or(&[][..], |members| &members.pods);
    let refused = pods.iter().find_map(|pod| pod.unschedulable.as_ref());
    let (why, repair) = match &obstacle.cause {
        Cause::Tied if request.is_leaving => (
            "no other node can take its pods, and this one leaves for good".into(),
            "add a node that fits them".into(),
        ),
        Cause::Tied => (
            "no other node can take its pods".into(),
            "add a node that fits them".into(),
        ),
        Cause::SharedClaim(claim) => (
            format!(
                "its pods here share the ReadWriteOnce claim {}, so they can only move together",
                text::quote(claim)
            ),
            "give them a ReadWriteMany volume".into(),
        ),
        Cause::NoOtherNode => (
            format!(
                "the scheduler finds no other node for its pods{}",
                text::explanation("", refused.map_or("", |it| it))
            ),
            "add a node that they can go to".into(),
        ),
        Cause::MemberDown(uid) => match pods.iter().find(|pod| Some(&pod.uid) == uid.as_ref()) {
            Some(pod) if pod.is_ready() => (
                format!(
                    "{} has restarted, and has not stayed Ready for long",
                    name_and_node(pod)
                ),
                format!("see why with {}", describe(pod)),
            ),
            Some(pod) => (
                format!(
                    "{} is already not Ready{}",
                    name_and_node(pod),
                    Trouble::of(pod, snapshot.now).reason
                ),
                format!("bring it back ({})", describe(pod)),
            ),
            None => (
                "it is already short of pods".into(),
                "bring another replica up".to_owned(),
            ),
        },
    };
    let replicas = plan.standings.get(workload).map_or(0, |standing| standing.replicas);
    let would = match (left, floor) {
        (0, 1..) => "would lose its last Ready pod".into(),
        _ if left < floor => format!("would have {left} of its {replicas} pods Ready, where {floor} must stay"),
        _ if obstacle.is_certain => "would be short of pods for good".into(),
        _ => "can spare no other member".into(),
    };
    let here = pods.iter().find(|pod| snapshot.is_here(pod) && pod.is_ready());
    let allow = here
        .map(|pod| format!("; or let it go down: {}", annotate(pod, ALLOW_DOWNTIME)))
        .unwrap_or_default();
    failure(snapshot, workload, &format!("it {would}, since {why}"))
        .brief(format!("{} {would}, since {why}", text::quote(workload)))
        .next_step(format!("{repair}{allow}"))
        .accepted_by(loss(workload, *left))
}

/// The moves that are awaited, of the workloads that `is_wanted` picks.
pub fn moves(snapshot: &Snapshot, plan: &Plan, is_wanted: impl Fn(&Standing) -> bool, out: &mut Assessment) {
    for (name, standing) in plan.standings.iter().filter(|(_, it)| it.is_awaited() && is_wanted(it)) {
        let (shown, loss) = (text::quote(name), loss(name, standing.ready));
        let tally = format!("{} of its {} pods are Ready", standing.ready, standing.replicas);
        let Some((symptom, Some(pod))) = &standing.gravest else {
            let events = format!("kubectl get events -n {}", text::shell_word(namespace_of(name)));
            out.add(
                failure(snapshot, name, &format!("{tally}; no replacement has been made"))
                    .brief(format!("{shown} has no replacement"))
                    .next_step(format!("look for a quota or a webhook: {events}"))
                    .accepted_by(loss),
            );
            continue;
        };
        let (trouble, node, look) = (Trouble::of(pod, snapshot.now), text::quote(&pod.node), describe(pod));
        let (state, reason) = match symptom {
            Symptom::Failing if pod.is_ready() => (
                "it has restarted, and has not stayed Ready for long".into(),
                " (restarted)".into(),
            ),
            Symptom::Settling => ("Ready, but not yet for long enough".into(), String::new()),
            Symptom::Preempting => (
                format!("it preempts other pods on {}", text::quote(&pod.nominated_node)),
                String::new(),
            ),
            Symptom::Starting if node.is_empty() => ("not scheduled yet".into(), String::new()),
            _ => (trouble.detail, trouble.reason),
        };
        let (brief, step) = match symptom {
            Symptom::Failing if suspects::blames_its_node(pod, snapshot) => (
                format!("{shown} fails on {node}{reason}, so {node} is the suspect"),
                format!(
                    "kubectl cordon {}, which its update may have broken, and see why with {look}",
                    text::shell_word(&pod.node)
                ),
            ),
            Symptom::Failing => (
                format!(
                    "{shown} cannot pull its image on {node}{}",
                    text::explanation("", pod.error().map_or("", |it| &it.message))
                ),
                format!("check that the registry still has that image: {look}"),
            ),
            Symptom::Unschedulable => (
                format!("{shown} has a replacement that no other node can take"),
                format!("see why with {look}"),
            ),
            Symptom::NewRelease => (
                format!("{shown} has a replacement of a new release that is not Ready{reason}"),
                look,
            ),
            Symptom::Slow => (
                format!("{shown} has a replacement on {node} that runs and is not Ready"),
                format!("{look}; if it is only slow, allow a longer --timeout"),
            ),
            _ => (
                format!("{shown} has a replacement that is starting"),
                format!("{look}; if it is only slow, allow a longer --timeout"),
            ),
        };
        let detail = format!("{tally}; {}: {state}", name_and_node(pod));
        out.add(
            failure(snapshot, name, &detail)
                .brief(brief)
                .next_step(step)
                .accepted_by(loss),
        );
    }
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
                out.add(note(&path, format!("it stays, since no cordon may be lifted without the webhook behind {service}, and no other node can take it")));
            }
            _ if !pod.held_by_finalizers.is_empty() => {
                let finalizers = text::quote(&pod.held_by_finalizers.join(", "));
                out.add(note(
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

/// The pods that have yet to end, and the volumes that have yet to detach.
fn endings(snapshot: &Snapshot, out: &mut Assessment) {
    for leaving in snapshot
        .leaving
        .iter()
        .filter(|it| !it.is_open() && it.eviction != Eviction::Returned)
    {
        out.add(about_pod(snapshot, &leaving.pod, "is still terminating").next_step(describe(&leaving.pod)));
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
        out.add(note(
            name,
            "not awaited: it is in use, and may be that of a pod which stays and whose volume cannot be told",
        ));
    }
}

/// One note for all the pods whose surges lack only a prepared cluster.
pub fn unprepared<'a>(mut bars: impl Iterator<Item = &'a Bar>, out: &mut Assessment) {
    if let Some(bar) = bars.find(|bar| matches!(bar, Bar::Unprepared(_))) {
        let detail = format!("no replacement can be started first, since {}", bar.why());
        out.add(note("single replicas", detail).next_step(PREPARE_FOR_DRAINS));
    }
}

/// What has become of the pods that have left, where that is worth a note.
fn outcomes(snapshot: &Snapshot, plan: &Plan, out: &mut Assessment) {
    let held = snapshot.leaving.iter().filter(|it| it.eviction.is_held_by_budget());
    let bars_of_held = held.filter_map(|it| snapshot.surges.get(&it.pod.uid)?.as_ref().err());
    unprepared(snapshot.not_surged.values().chain(bars_of_held), out);
    for (name, bar) in &snapshot.not_surged {
        let detail = "it has one replica, so it is down until its replacement is Ready";
        out.add(match bar {
            Bar::Because(why) => note(name, format!("{detail}: {why}")),
            Bar::Unprepared(_) => note(name, detail),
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
            .map(|detail| note(name, detail)),
        );
    }
    for (name, node) in &snapshot.preemptions {
        out.add(note(
            name,
            format!("a replacement preempted other pods on {}", text::quote(node)),
        ));
    }
    for leaving in snapshot.leaving.iter().filter(|it| it.eviction == Eviction::Returned) {
        out.add(note(
            &leaving.pod.path(),
            "it came back in spite of the cordon, which it tolerates or bypasses, and stays",
        ));
    }
    for (path, fault) in &snapshot.left_otherwise {
        let who = match &fault.kind {
            Kind::Webhook { name, message } => format!("the webhook {name} ({message})"),
            _ => "its budget".into(),
        };
        out.add(note(
            path,
            format!("its eviction was refused by {who}, and something else then removed it"),
        ));
    }
}
