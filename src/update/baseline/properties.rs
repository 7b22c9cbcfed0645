//! Properties of the baseline and the comparison, over random nodes.

use super::*;
use crate::api::object::Object;
use crate::api::object::node::Address;
use crate::api::{Taint, timestamp};
use crate::health::rules::Rules;
use crate::state::NodeState;
use crate::testing::{fixture, healthy, now, options, seeded};
use crate::update::survey::{OptionalRead, ProbeResult, Survey};
use proptest::prelude::*;
use proptest::sample::subsequence;
use serde_json::json;

/// What a node can have, by the name that its loss is given. The taint stands for being without it.
const THINGS: [&str; 15] = [
    "daemonset/k/agent",
    "pod/k/static",
    "replicaset/k/critical",
    "a.test/gpu",
    "hugepages-2Mi",
    "disk.test",
    "ExternalIP",
    "taint",
    "service-network",
    "dns",
    "pod-network",
    "disk",
    "pods",
    "runtime-handler/nvidia",
    "gpu.test",
];

fn pod(name: &str, owner: &str, is_ready: bool, container: &str) -> Pod {
    let owner = json!({"apiVersion": "v1", "kind": owner, "name": name, "uid": name, "controller": true});
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let running = json!({"containerID": container, "state": {"running": {"startedAt": "2026-01-02T03:04:05Z"}}});
    let pod = json!({"metadata": {"namespace": "k", "name": name, "uid": name, "ownerReferences": [owner]},
        "spec": {"priorityClassName": "system-node-critical", "nodeSelector": {"disk": "ssd"}, "containers": [{"name": "main"}]},
        "status": {"conditions": [ready], "containerStatuses": [running]}});
    serde_json::from_value::<Object<Pod>>(pod).unwrap().into_slim(None)
}

struct Machine {
    node: Node,
    pods: Vec<Pod>,
    survey: Survey,
}

impl Machine {
    /// A healthy node that has just these things.
    fn having(things: &[&str]) -> Self {
        let has = |name: &str| things.contains(&name);
        let probe = |name| {
            OptionalRead::Seen(if has(name) {
                ProbeResult::Works
            } else {
                ProbeResult::Fails(([192, 0, 2, 1], 1).into(), "silence".into())
            })
        };
        let address = Address {
            kind: "ExternalIP".into(),
            address: "192.0.2.7".into(),
        };
        let taint = Taint::no_schedule("taint");
        let node = Node {
            allocatable: ["a.test/gpu", "hugepages-2Mi", "pods"]
                .map(|name| (name.into(), if has(name) { "2Ki" } else { "0" }.into()))
                .into(),
            addresses: has("ExternalIP").then_some(address).into_iter().collect(),
            taints: (!has("taint")).then_some(taint).into_iter().collect(),
            labels: has("disk").then(|| ("disk".into(), "ssd".into())).into_iter().collect(),
            runtime_handlers: vec![if has("runtime-handler/nvidia") { "nvidia" } else { "" }.into()],
            ..healthy("n")
        };
        let devices = if has("gpu.test") {
            json!([{"name": "a"}])
        } else {
            json!([])
        };
        let slice = serde_json::from_value(json!({"driver": "gpu.test", "devices": devices})).unwrap();
        let pods = vec![
            pod("agent", "DaemonSet", has("daemonset/k/agent"), "containerd://old"),
            pod("static", "Node", has("pod/k/static"), "containerd://old"),
            pod(
                "critical",
                "ReplicaSet",
                has("replicaset/k/critical"),
                "containerd://old",
            ),
        ];
        let survey = Survey {
            drivers: OptionalRead::Seen(has("disk.test").then(|| "disk.test".into()).into_iter().collect()),
            slices: OptionalRead::Seen(Some(vec![slice])),
            probes: ["service-network", "dns", "pod-network"].map(probe),
            dns_is_down: OptionalRead::Seen(false),
            ..Survey::default()
        };
        Self { node, pods, survey }
    }

    fn present(&self) -> NodeSnapshot<'_> {
        NodeSnapshot {
            node: &self.node,
            pods: OptionalRead::Seen(&self.pods),
            survey: &self.survey,
            is_on_the_node: true,
            ignores_workloads: false,
            now: now(),
        }
    }

    /// As `post-start` would find it, after it has been stored.
    fn baseline(&self) -> Baseline {
        serde_json::from_str(&serde_json::to_string(&Baseline::take(&self.present())).unwrap()).unwrap()
    }
}

/// The subjects of what blocks.
fn losses(baseline: &Baseline, present: &NodeSnapshot<'_>, flags: &str) -> Vec<String> {
    let comparison = Comparison {
        present,
        accepted: &options(flags),
        taken: &baseline.taken,
        rules: &Rules::default(),
        expect_uncordon: false,
        dns_must_answer: false,
        has_been_open_to_pods: false,
        canaries: Names::new(),
    };
    let mut out = Assessment::default();
    baseline.compare(&comparison, &mut out);
    out.findings
        .into_iter()
        .filter(Finding::blocks)
        .map(|finding| finding.subject)
        .collect()
}

fn things() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(&THINGS[..], 0..=THINGS.len())
}

fn stored(text: &str) -> Result<Option<Baseline>, Unreadable> {
    Baseline::of(
        NodeState::of(&Node {
            record: Some(text.into()),
            ..healthy("n")
        })
        .record?
        .as_ref(),
    )
}

#[test]
fn a_version_1_baseline_is_read_whole_and_unknown_things_are_kept() {
    let text = fixture("records/version-1.json").replace(r#""dns":"#, r#""later":{"a":[1]},"dns":"#);
    let written = serde_json::to_value(stored(&text).unwrap().unwrap()).unwrap();
    let original: Value = serde_json::from_str(&text).unwrap();
    for (field, value) in original["baseline"].as_object().unwrap() {
        assert_eq!(written[field], *value, "{field}");
    }
}

#[test]
fn a_value_that_no_pre_stop_writes_is_damage() {
    let gpus = r#""example.com/gpu":"2""#;
    let mut edits = ["eight", "", "-8", "0", "NaN", "inf"]
        .map(|count| (gpus, gpus.replace('2', count)))
        .to_vec();
    for path in ["kube-system/agent", "kube-system/proxy-n", "kube-system/coredns-1"] {
        edits.extend([(path, "name".into()), (path, "/name".into())]);
    }
    edits.push((r#""daemonSets""#, r#""demonSets""#.into()));
    for field in [
        r#""devices":{"gpu.test":0}"#,
        r#""devices":{"gpu.test":"eight"}"#,
        r#""podCount":-1"#,
        r#""labels":["disk"]"#,
        r#""runtimeHandlers":[""]"#,
        r#""podNetwork":null"#,
        r#""daemonSetContainers":{"name":[]}"#,
    ] {
        edits.push((r#""dns":"#, format!(r#"{field},"dns":"#)));
    }
    for (from, to) in edits {
        assert_eq!(
            stored(&fixture("records/version-1.json").replace(from, &to)),
            Err(Unreadable::Damaged),
            "{to}"
        );
    }
}

#[test]
fn after_a_reboot_only_a_pod_that_was_started_anew_counts() {
    let baseline = stored(&fixture("records/version-1.json")).unwrap().unwrap();
    let ready = |node: &Node, booted: &str| {
        let mut pods =
            ["containerd://old", "containerd://new"].map(|container| pod("agent", "DaemonSet", true, container));
        assert!(
            baseline.instances.contains(&boot::instance(&pods[0]).unwrap()),
            "a stored instance has changed its meaning"
        );
        baseline.mark_stale(&mut pods, node, timestamp(booted));
        pods.map(|pod| pod.is_ready())
    };
    assert_eq!(ready(&healthy("n"), "2026-01-02T03:04:00Z"), [false, true]);
    assert_eq!(ready(&healthy("n"), "2026-01-02T04:00:00Z"), [false, false]);
    assert_eq!(
        ready(
            &Node {
                boot_id: baseline.boot_id.clone(),
                ..healthy("n")
            },
            ""
        ),
        [true, true]
    );
}

#[test]
fn a_count_is_accepted_down_to_its_limit_and_memory_may_fall_by_a_tenth() {
    let with = |memory: &str, fpgas: &str| {
        let mut machine = Machine::having(&[]);
        machine.node.allocatable = [("memory".into(), memory.into()), ("a.test/fpga".into(), fpgas.into())].into();
        machine
    };
    let lost = |memory, fpgas, flags| losses(&with("100Gi", "2").baseline(), &with(memory, fpgas).present(), flags);
    assert!(lost("90Gi", "1", "--accept-loss a.test/*=1").is_empty());
    assert_eq!(lost("89Gi", "0", "--accept-loss a.test/*=1"), ["a.test/fpga", "memory"]);
    assert!(lost("64Gi", "2", "--accept-loss memory=64Gi").is_empty());
}

/// A node with these DaemonSets, Ready or not. All have the same containers.
fn running(sets: &[(&str, bool)]) -> Machine {
    let pods = sets
        .iter()
        .map(|(name, is_ready)| pod(name, "DaemonSet", *is_ready, "containerd://old"));
    Machine {
        pods: pods.collect(),
        ..Machine::having(&[])
    }
}

#[test]
fn a_version_1_record_knows_no_successor() {
    let baseline = stored(&fixture("records/version-1.json")).unwrap().unwrap();
    let lost = losses(&baseline, &running(&[("newcomer", true)]).present(), "");
    assert!(lost.contains(&"daemonset/kube-system/agent".into()), "{lost:?}");
}

fn daemon_sets(names: [&'static str; 3]) -> impl Strategy<Value = Vec<(&'static str, bool)>> {
    any::<[Option<bool>; 3]>().prop_map(move |states| {
        let sets = names.into_iter().zip(states);
        sets.filter_map(|(name, is_ready)| Some((name, is_ready?))).collect()
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_lost_daemon_set_needs_a_ready_newcomer_of_its_own(
        before in daemon_sets(["a", "b", "c"]),
        newcomers in daemon_sets(["x", "y", "z"]),
    ) {
        let ready = |sets: &[(&str, bool)]| sets.iter().filter(|(_, is_ready)| *is_ready).count();
        // Those that were broken have recovered, which makes none of them a successor.
        let recovered = before.iter().filter(|(_, was_ready)| !was_ready).map(|(name, _)| (*name, true));
        let after = running(&recovered.chain(newcomers.clone()).collect::<Vec<_>>());
        let mut baseline = running(&before).baseline();
        let unreplaced = ready(&before).saturating_sub(ready(&newcomers));
        prop_assert_eq!(losses(&baseline, &after.present(), "").len(), unreplaced);
        baseline.add_gains(&after.present());
        prop_assert_eq!(losses(&baseline, &after.present(), "").len(), unreplaced);
    }

    #[test]
    fn a_node_that_is_as_it_was_or_better_passes(before in things(), gained in things()) {
        let baseline = Machine::having(&before).baseline();
        prop_assert!(losses(&baseline, &Machine::having(&before).present(), "").is_empty());
        prop_assert!(losses(&baseline, &Machine::having(&[before, gained].concat()).present(), "").is_empty());
    }

    #[test]
    fn any_one_loss_blocks_under_the_name_that_accepts_it(others in things(), lost in prop::sample::select(&THINGS[..])) {
        let after: Vec<&str> = others.into_iter().filter(|thing| *thing != lost).collect();
        let baseline = Machine::having(&[&after[..], &[lost]].concat()).baseline();
        let after = Machine::having(&after);
        prop_assert_eq!(losses(&baseline, &after.present(), "--accept-loss other"), [lost]);
        let accepted = format!("--accept-loss {lost}");
        prop_assert!(losses(&baseline, &after.present(), &accepted).is_empty());
    }

    #[test]
    fn what_is_recorded_and_cannot_be_read_never_passes(before in things()) {
        let machine = Machine::having(&before);
        let denied = crate::fault::Fault::new("denied");
        let survey = Survey { drivers: OptionalRead::Failed(denied.clone()), ..Survey::default() };
        let blind = NodeSnapshot { pods: OptionalRead::Failed(denied), survey: &survey, ..machine.present() };
        let is_on_the_node_object = |thing: &&str|
            ["a.test/gpu", "hugepages-2Mi", "ExternalIP", "taint", "disk", "pods", "runtime-handler/nvidia"].contains(thing);
        prop_assert_eq!(losses(&machine.baseline(), &blind, "").is_empty(), before.iter().all(is_on_the_node_object));
    }

    #[test]
    fn a_second_pre_stop_adds_what_was_gained_and_lowers_nothing(first in things(), second in things(), after in things()) {
        let mut baseline = Machine::having(&first).baseline();
        baseline.add_gains(&Machine::having(&second).present());
        let gained = second.into_iter().filter(|thing| *thing != "taint");
        let want: Names = first.into_iter().chain(gained).filter(|thing| !after.contains(thing)).map(String::from).collect();
        prop_assert_eq!(Names::from_iter(losses(&baseline, &Machine::having(&after).present(), "")), want);
    }
}
