//! The words for what keeps a drain from beginning: a suspect, missing consent, or a floor.

use super::{failure, loss};
use crate::api::{ALLOW_DOWNTIME, PREPARE_FOR_DRAINS, Pod};
use crate::engine::{Assessment, Check, Finding};
use crate::health::pods::{Trouble, describe, name_and_node};
use crate::text;
use crate::update::drain::consent::Treatment;
use crate::update::drain::obstacles::{Obstacle, ObstacleCause};
use crate::update::drain::options::Request;
use crate::update::drain::plan::Plan;
use crate::update::drain::snapshot::Snapshot;

/// The command that sets an annotation to "true". It needs no deploy.
fn annotate(pod: &Pod, key: &str) -> String {
    format!(
        "kubectl annotate pod -n {} {} {key}=true",
        text::shell_word(&pod.namespace),
        text::shell_word(&pod.name)
    )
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
            out.add(Check::Drain.unseen(name, fault));
        }
    }
    if !snapshot.unread.is_empty() {
        let detail = format!(
            "it may not read {}, so the drain takes the careful side",
            snapshot.unread.join(", or ")
        );
        out.add(Check::Drain.note("credential", detail).next_step(PREPARE_FOR_DRAINS));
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
    let pods = snapshot.pods_of(workload);
    let refused = pods.iter().find_map(|pod| pod.unschedulable.as_ref());
    let (why, repair) = match &obstacle.cause {
        ObstacleCause::Tied if request.is_leaving => (
            "no other node can take its pods, and this one leaves for good".into(),
            "add a node that fits them".into(),
        ),
        ObstacleCause::Tied => (
            "no other node can take its pods".into(),
            "add a node that fits them".into(),
        ),
        ObstacleCause::SharedClaim(claim) => (
            format!(
                "its pods here share the ReadWriteOnce claim {}, so they can only move together",
                text::quote(claim)
            ),
            "give them a ReadWriteMany volume".into(),
        ),
        ObstacleCause::NoOtherNode => (
            format!(
                "the scheduler finds no other node for its pods{}",
                text::explanation("", refused.map_or("", |it| it))
            ),
            "add a node that they can go to".into(),
        ),
        ObstacleCause::MemberDown(uid) => match pods.iter().find(|pod| Some(&pod.uid) == uid.as_ref()) {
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
