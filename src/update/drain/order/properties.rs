//! Drains of random workloads, against a controller and a scheduler that act at random.

use super::super::applications::Applications;
use super::*;
use crate::api::Object;
use crate::testing::{now, seeded};
use crate::update::workloads::{Members, WorkloadPods};
use proptest::prelude::*;
use serde_json::json;

fn pod(number: usize, node: &str, is_ready: bool) -> Pod {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true});
    let pod = json!({"metadata": {"namespace": "n", "name": "web", "uid": format!("{number:08}"), "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [{"readinessProbe": {}}]}, "status": {"conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}]}});
    serde_json::from_value::<Object<Pod>>(pod).unwrap().into_slim()
}

/// Returns the fewest pods that were Ready at once, and whether the drain ended.
fn drain(here: usize, elsewhere: usize, pending: usize, replacements_start: bool, seed: u64) -> (usize, bool) {
    let replicas = here + elsewhere + pending;
    let place = |number: usize| if number < here { "here" } else { "there" };
    let mut pods: Vec<Pod> = (0..replicas)
        .map(|number| pod(number, place(number), number < here + elsewhere))
        .collect();
    let (accepted, mut random) = (AcceptedLosses::default(), fastrand::Rng::with_seed(seed));
    let mut applications = Applications::new("here".into(), BTreeMap::new(), &accepted, false);
    let (mut made, mut fewest) = (replicas, usize::MAX);
    for second in 0..200 {
        let leaving: Vec<_> = pods
            .iter()
            .filter(|pod| pod.node == "here")
            .map(|pod| (pod.clone(), Progress::Untried))
            .collect();
        let names = applications.note_leaving(leaving.iter().map(|(pod, _)| pod), now());
        let members = |(name, _): (&String, _)| {
            (
                name.clone(),
                Members {
                    pods: pods.clone(),
                    replicas: Some(replicas as u32),
                },
            )
        };
        let census: WorkloadPods = applications.to_read(&names).into_iter().map(members).collect();
        let elapsed = Duration::from_secs(second);
        let availabilities = applications.follow(&census, &names, false, now(), elapsed);
        if leaving.is_empty()
            && availabilities
                .values()
                .all(|availability| availability.recovery == Recovery::Back)
        {
            return (fewest, true);
        }
        let situation = Situation {
            leaving: &leaving,
            availabilities: &availabilities,
            accepted: &accepted,
            is_down: false,
            is_only_node: false,
            awaits_jobs: false,
            volumes_are_free: true,
            elapsed,
        };
        let plan = situation.plan();
        pods.retain(|pod| plan.get(&pod.uid) != Some(&None));
        fewest = fewest.min(pods.iter().filter(|pod| pod.is_ready()).count());
        for new in pods
            .iter_mut()
            .filter(|pod| pod.uid.parse::<usize>().unwrap() >= replicas)
        {
            if replacements_start && random.bool() {
                new.ready.status = "True".into();
            }
        }
        if pods.len() < replicas && random.bool() {
            pods.push(pod(made, "there", false));
            made += 1;
        }
    }
    (fewest, false)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn a_quarter_is_away_at_most_and_the_last_ready_pod_stays(
        here in 1..9_usize,
        elsewhere in 0..5_usize,
        pending in 0..3_usize,
        replacements_start in any::<bool>(),
        seed in any::<u64>(),
    ) {
        let (count, is_replicated) = (here + elsewhere, here + elsewhere + pending >= 2);
        let (fewest, has_ended) = drain(here, elsewhere, pending, replacements_start, seed);
        let is_stuck = is_replicated && count == 1;
        let away = if is_stuck { 0 } else { (count / 4).max(1).min(here) };
        prop_assert_eq!(fewest, count - away);
        prop_assert_eq!(has_ended, replacements_start && !is_stuck);
    }
}
