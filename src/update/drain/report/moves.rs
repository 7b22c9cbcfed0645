//! The words for a replacement that is not back.

use super::{failure, loss};
use crate::engine::Assessment;
use crate::health::pods::{Trouble, describe, name_and_node};
use crate::text;
use crate::update::drain::moves::{Standing, Symptom};
use crate::update::drain::plan::Plan;
use crate::update::drain::snapshot::Snapshot;
use crate::update::drain::suspects;
use crate::update::workloads::namespace_of;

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
                    text::explanation("", &pod.error().map(|it| it.safe_message()).unwrap_or_default())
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
