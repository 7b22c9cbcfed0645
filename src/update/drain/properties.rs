//! Properties of one plan, over random snapshots. How plans follow each other is the simulated cluster's to show.

use super::evictions::Eviction;
use super::options::Request;
use super::plan::Plan;
use super::snapshot::{LeavingPod, Snapshot};
use super::ties::Mobility;
use crate::api::object::Object;
use crate::api::{Pod, WorkloadSpec};
use crate::fault::Fault;
use crate::state::NodeState;
use crate::testing::{healthy, now, options, seeded};
use crate::update::lifecycle::OwnNode;
use crate::update::workloads::{Counts, Members, Workload};
use proptest::prelude::*;
use serde_json::json;
use std::rc::Rc;
use std::time::Duration;

/// For each pod: whether it is on this node, is Ready, and is tied.
fn layouts() -> impl Strategy<Value = (&'static str, Vec<(bool, bool, bool)>)> {
    let pod = (any::<bool>(), prop::bool::weighted(0.85), prop::bool::weighted(0.3));
    (
        prop::sample::select(&["ReplicaSet", "StatefulSet"][..]),
        prop::collection::vec(pod, 2..12),
    )
}

fn snapshot(kind: &str, layout: &[(bool, bool, bool)]) -> Snapshot {
    let pod = |(index, (is_here, is_ready, _)): (usize, &(bool, bool, bool))| {
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "web", "uid": "web", "controller": true});
        let pod = json!({"metadata": {"namespace": "n", "name": format!("web-{index}"), "uid": index.to_string(), "ownerReferences": [owner]},
            "spec": {"nodeName": if *is_here { "here" } else { "there" }},
            "status": {"conditions": [{"type": "Ready", "status": if *is_ready { "True" } else { "False" }}]}});
        serde_json::from_value::<Object<Pod>>(pod).unwrap().into_slim(None)
    };
    let pods: Vec<Pod> = layout.iter().enumerate().map(pod).collect();
    let (name, node, mut counts) = (Workload::of(&pods[0]).unwrap().name, healthy("here"), Counts::default());
    let here = || pods.iter().filter(|pod| pod.node == "here");
    counts.add_here(&Vec::from_iter(here()), now());
    counts.begin_drain(&pods, "here", now(), now());
    let tied = pods
        .iter()
        .zip(layout)
        .filter(|(_, (is_here, _, is_tied))| *is_here && *is_tied);
    let spec = WorkloadSpec {
        replicas: Some(pods.len() as u32),
        ..WorkloadSpec::default()
    };
    Snapshot {
        own: OwnNode {
            state: NodeState::of(&node),
            node,
            objection: None,
        },
        is_down: false,
        is_only_node: false,
        now: now(),
        elapsed: Duration::ZERO,
        began: now(),
        leaving: here()
            .map(|pod| LeavingPod {
                pod: pod.clone(),
                eviction: Eviction::Untried,
                workload: Some(name.clone()),
            })
            .collect(),
        staying: Vec::new(),
        mobility: tied.map(|(pod, _)| (pod.uid.clone(), Mobility::Tied)).collect(),
        counts: [(name.clone(), counts)].into(),
        ready_for: pods
            .iter()
            .map(|pod| (pod.uid.clone(), Duration::from_secs(600)))
            .collect(),
        workloads: [(
            name,
            Ok(Rc::new(Members {
                pods,
                spec,
                read_at: Duration::ZERO,
            })),
        )]
        .into(),
        failing_for: [].into(),
        services: Vec::new(),
        surges: [].into(),
        no_pod_made_for: Duration::ZERO,
        departures: Default::default(),
        has_had_a_replacement: false,
        stopping_nodes: [].into(),
        troubled_nodes: [].into(),
        is_last_look: true,
        disks_in_use: None,
        peers: None,
        unread: Vec::new(),
    }
}

fn plan(snapshot: &Snapshot) -> Plan {
    let request = Request {
        options: &options("--drain"),
        accepted: &options(""),
        budget: None,
        ignores_workloads: false,
        is_leaving: false,
    };
    Plan::new(request, snapshot)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_plan_breaks_a_floor_and_none_stands_still_without_a_cause((kind, layout) in layouts()) {
        let snapshot = snapshot(kind, &layout);
        let (plan, replicas) = (plan(&snapshot), layout.len());
        let ready = layout.iter().filter(|(_, is_ready, _)| *is_ready).count();
        let going = snapshot.leaving.iter().filter(|it| it.pod.is_ready() && plan.evicts(&it.pod)).count();
        let floor = if kind == "StatefulSet" && replicas > 2 { replicas / 2 + 1 } else { (ready / 2).max(1) };
        prop_assert!(going == 0 || ready - going >= floor);
        prop_assert!(plan.is_over || !plan.actions.is_empty() || !plan.obstacles.is_empty());
        prop_assert_eq!(plan.is_over, snapshot.leaving.is_empty());
    }

    #[test]
    fn a_count_that_is_old_or_missing_evicts_nothing((kind, layout) in layouts(), is_old: bool) {
        let mut snapshot = snapshot(kind, &layout);
        if is_old {
            snapshot.elapsed = Duration::from_millis(5001);
        } else {
            snapshot.workloads.values_mut().for_each(|members| *members = Err(Fault::new("cut")));
        }
        let plan = plan(&snapshot);
        prop_assert!(plan.actions.is_empty() && (is_old || !plan.is_over));
    }
}
