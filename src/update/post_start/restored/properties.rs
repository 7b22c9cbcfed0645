//! Properties of the comparison, over random nodes.

use super::{Facts, Restored};
use crate::api::object::node::Address;
use crate::api::{Node, Object, Pod, Taint};
use crate::engine::Stage;
use crate::health::healthy;
use crate::liveness::proof::Life;
use crate::state::{Record, instance};
use crate::testing::{healthy, now, options, seeded};
use crate::update::baseline::boot;
use crate::update::baseline::network::{Probe, Probes};
use crate::update::optional_read::OptionalRead;
use crate::update::pre_stop::inventory::Found;
use proptest::prelude::*;
use proptest::sample::subsequence;
use serde_json::json;

/// What a node can have, by the name that its loss is given. The taint stands for being without it.
const THINGS: [&str; 10] = [
    "daemonset/k/agent",
    "pod/k/static",
    "pod/k/critical",
    "a.test/gpu",
    "hugepages-2Mi",
    "disk.test",
    "ExternalIP",
    "taint",
    "service-network",
    "dns",
];

fn pod(name: &str, owner: &str, is_ready: bool, container: &str) -> Pod {
    let owner = json!({"apiVersion": "v1", "kind": owner, "name": name, "uid": name, "controller": true});
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let running = json!({"containerID": container, "state": {"running": {"startedAt": "2026-01-02T03:04:05Z"}}});
    let pod = json!({"metadata": {"namespace": "k", "name": name, "uid": name, "ownerReferences": [owner]},
        "spec": {"priorityClassName": "system-node-critical"}, "status": {"conditions": [ready], "containerStatuses": [running]}});
    serde_json::from_value::<Object<Pod>>(pod).unwrap().into_facts()
}

/// A healthy node that has just these things.
fn having(things: &[&str], record: Option<String>) -> Found {
    let has = |index: usize| things.contains(&THINGS[index]);
    let probe = |index| {
        if has(index) {
            Probe::Works
        } else {
            Probe::Fails(([192, 0, 2, 1], 1).into(), "silence".into())
        }
    };
    let node = Node {
        allocatable: [3, 4]
            .map(|index| (THINGS[index].into(), if has(index) { "2Ki" } else { "0" }.into()))
            .into(),
        addresses: has(6)
            .then(|| Address {
                kind: "ExternalIP".into(),
                address: "192.0.2.7".into(),
            })
            .into_iter()
            .collect(),
        taints: (!has(7))
            .then(|| Taint {
                key: "taint".into(),
                effect: "NoSchedule".into(),
            })
            .into_iter()
            .collect(),
        record,
        ..healthy("n")
    };
    let pods = [("agent", "DaemonSet"), ("static", "Node"), ("critical", "ReplicaSet")]
        .into_iter()
        .enumerate();
    Found {
        now: now(),
        node,
        pods: OptionalRead::Seen(
            pods.map(|(index, (name, owner))| pod(name, owner, has(index), "containerd://old"))
                .collect(),
        ),
        drivers: OptionalRead::Seen(has(5).then(|| THINGS[5].into()).into_iter().collect()),
        probes: OptionalRead::Seen(Probes {
            service_network: probe(8),
            dns: probe(9),
        }),
    }
}

fn pre_stop(found: &Found, flags: &str) -> Option<String> {
    found.record(&options(flags)).unwrap().text()
}

/// The subjects of what blocks.
fn post_start(found: Found, flags: &str) -> Vec<String> {
    let Found {
        now,
        node,
        pods,
        drivers,
        probes,
    } = found;
    let (record, pods) = (Record::of(&node), pods.seen().cloned().map(Ok));
    let health = healthy::Facts {
        now,
        name: "n".parse().unwrap(),
        node: Ok(Some(node)),
        life: Life::Unasked,
        pods,
        readyz: None,
    };
    let facts = Facts {
        health,
        record,
        is_on_the_node: true,
        pods: OptionalRead::Seen(()),
        drivers,
        probes,
        dns_is_down: OptionalRead::Seen(false),
    };
    let findings = Restored::new(&options(flags)).judge(&facts).findings;
    findings
        .into_iter()
        .filter(|finding| finding.blocks())
        .map(|finding| finding.subject)
        .collect()
}

fn things() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(&THINGS[..], 0..=THINGS.len())
}

#[test]
fn after_a_reboot_only_a_pod_that_was_started_anew_counts() {
    let stored = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/records/version-1.json"
    ));
    let node = Node {
        record: stored.ok(),
        ..healthy("n")
    };
    let baseline = Record::of(&node).unwrap().baseline.unwrap();
    let ready = |node: &Node, booted: &str| {
        let mut pods =
            ["containerd://old", "containerd://new"].map(|container| pod("agent", "DaemonSet", true, container));
        assert!(
            baseline.instances.contains(&instance(&pods[0]).unwrap()),
            "a stored instance has changed its meaning"
        );
        boot::mark_stale(&mut pods, node, &baseline, crate::api::timestamp(booted));
        pods.map(|pod| pod.is_ready())
    };
    assert_eq!(ready(&node, "2026-01-02T03:04:00Z"), [false, true]);
    assert_eq!(ready(&node, "2026-01-02T04:00:00Z"), [false, false]);
    assert_eq!(
        ready(
            &Node {
                boot_id: baseline.boot_id.clone(),
                ..node
            },
            ""
        ),
        [true, true]
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_node_that_is_as_it_was_or_better_passes(before in things(), gained in things()) {
        let record = pre_stop(&having(&before, None), "");
        prop_assert!(post_start(having(&before, record.clone()), "").is_empty());
        prop_assert!(post_start(having(&[before, gained].concat(), record), "").is_empty());
    }

    #[test]
    fn any_one_loss_blocks_under_the_name_that_accepts_it(others in things(), lost in prop::sample::select(&THINGS[..])) {
        let after: Vec<&str> = others.into_iter().filter(|thing| *thing != lost).collect();
        let record = pre_stop(&having(&[&after[..], &[lost]].concat(), None), "");
        prop_assert_eq!(post_start(having(&after, record.clone()), "--accept-loss other"), [lost]);
        let accepted = format!("--accept-loss {lost}");
        prop_assert!(post_start(having(&after, record), &accepted).is_empty());
    }

    #[test]
    fn a_second_pre_stop_never_changes_the_baseline(first in things(), second in things(), flags in "(--drain)?") {
        let baseline = |record| Record::of(&having(&[], record).node).unwrap().baseline;
        let record = pre_stop(&having(&first, None), "");
        let later = Found { now: now() + std::time::Duration::from_secs(1 << 30), ..having(&second, record.clone()) };
        prop_assert_eq!(baseline(pre_stop(&later, &flags)), baseline(record));
    }
}
