//! The record's format: what earlier releases wrote, what later ones may add, and damage.

use super::compare::furnished;
use crate::support::stand_in::{RECORD, StandIn, pool};
use crate::support::*;
use serde_json::{Value, json};

const LIMIT: usize = 64 << 10;

#[test]
#[ignore = "needs an API server"]
fn the_stored_version_1_record_is_honoured() {
    let node = StandIn::new(shared(), "version-1");
    node.annotate(RECORD, &read(repository("tests/fixtures/records/version-1.json")));
    let report = node.post_start("--timeout 3s -o json").run().exits(1).json();
    let failing = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["state"] == "fail");
    let subjects: Vec<&str> = failing.map(|finding| finding["subject"].as_str().unwrap()).collect();
    let want = "daemonset/kube-system/node-gate-canary daemonset/kube-system/agent pod/kube-system/proxy-n \
        cpu example.com/gpu hugepages-2Mi memory disk.example.com ExternalIP InternalIP";
    assert_eq!(
        (subjects.join(" "), node.marks()),
        (want.into(), "record halt cordon".into())
    );
    node.post_start("--accept-loss *").run().exits(0);
    assert_eq!(node.marks(), "");
}

/// The node of version-1-drained.json, as the release that wrote it left it.
fn drained_by_version_1(cluster: &Cluster) -> StandIn<'_> {
    let node = StandIn::new(cluster, "released");
    let addresses =
        json!([{"type": "InternalIP", "address": "192.0.2.1"}, {"type": "ExternalIP", "address": "192.0.2.2"}]);
    node.patch(json!({"status": {"addresses": addresses, "nodeInfo": {"bootID": "first"}}}));
    node.set_allocatable(json!({"cpu": "4", "memory": "8Gi", "a.test/gpu": "2", "hugepages-2Mi": "1Gi"}));
    node.patch(json!({"spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}));
    let drivers =
        json!({"metadata": {"name": "released"}, "spec": {"drivers": [{"name": "disk.test", "nodeID": "1"}]}});
    cluster.call("POST", "/apis/storage.k8s.io/v1/csinodes", &drivers);
    node.add_pod("agent-1", "DaemonSet/agent", Value::Null);
    leave_version_1_record(&node);
    node
}

fn leave_version_1_record(node: &StandIn) {
    let record = read(repository("tests/fixtures/records/version-1-drained.json"));
    let patch = json!({"metadata": {"annotations": {RECORD: record}}, "spec": {"unschedulable": true}});
    node.cluster
        .call("PATCH", "/api/v1/nodes/released?fieldManager=node-gate", &patch);
}

/// A BOSH deploy runs the old release's `pre-stop`, and then the new one's `post-start`.
#[test]
#[ignore = "needs an API server"]
fn an_update_that_version_1_began_is_finished() {
    let cluster = Cluster::empty();
    stand_in::grant_nodes_role(&cluster);
    let (node, peer) = (drained_by_version_1(&cluster), StandIn::new(&cluster, "peer"));
    let peer_is_refused = |cause: &str| _ = peer.pre_stop("--take-turn --timeout 4s").run().exits(1).blames(cause);
    peer_is_refused("released: holds a turn");

    node.set_allocatable(json!({"a.test/gpu": "1"}));
    node.set_pod("agent-1", "False", 1);
    let run = node.post_start("--timeout 4s").run().exits(1);
    run.blames("a.test/gpu").blames("daemonset/released/agent");
    assert_eq!(node.marks(), "record halt cordon");
    peer_is_refused("released: halted");

    node.set_allocatable(json!({"a.test/gpu": "2"}));
    node.set_pod("agent-1", "True", 1);
    node.post_start("").run().exits(0).says("has what it had");
    assert_eq!(node.marks(), "");

    // A pre-stop of this release keeps the earlier one's turn, cordon and baseline.
    leave_version_1_record(&node);
    node.set_allocatable(json!({"a.test/gpu": "1"}));
    node.pre_stop("").run().exits(0);
    assert_eq!(node.record()["version"], 2);
    peer_is_refused("released: holds a turn");
    node.post_start("--timeout 4s").run().exits(1).blames("a.test/gpu");
    node.post_start("--accept-loss a.test/gpu").run().exits(0);
    assert_eq!(node.marks(), "");
    peer.pre_stop("--take-turn").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn fields_of_a_later_release_outlive_a_second_pre_stop_and_a_halt() {
    let [node] = pool("later-fields");
    node.pre_stop("").run().exits(0);
    let later = json!({"list": [1, null, "x"]});
    let mut record = node.record();
    record["later"] = later.clone();
    record["baseline"]["alsoLater"] = later.clone();
    node.annotate(RECORD, &record.to_string());
    let assert_kept = || {
        let record = node.record();
        assert_eq!([&record["later"], &record["baseline"]["alsoLater"]], [&later; 2]);
    };

    node.set_allocatable(json!({"a.test/gpu": "8"}));
    node.take_turn("--drain").run().exits(0);
    assert_kept();
    node.set_allocatable(json!({"a.test/gpu": "0"}));
    node.post_start("--timeout 4s").run().exits(1).blames("a.test/gpu");
    assert_kept();
    node.post_start("--accept-loss a.test/gpu").run().exits(0);
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_record_may_have_64_kib_and_no_more() {
    let node = StandIn::new(shared(), "crowded");
    let add_resources = |count: usize| {
        node.set_allocatable((0..count).map(|index| (format!("a.test/{index:040}"), "1")).collect());
    };
    add_resources(1100);
    node.pre_stop("").run().exits(0);
    assert!((LIMIT * 7 / 8..LIMIT).contains(&node.annotation(RECORD).unwrap().len()));
    node.post_start("").run().exits(0).says("has what it had");

    add_resources(1300);
    node.pre_stop("--timeout 4s --drain").run().exits(1).blames("64 KiB");
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_record_that_cannot_be_read_blocks_both_commands_and_names_reset() {
    const GPUS: &str = r#""a.test/gpu":"2""#;
    let node = furnished("sound");
    node.pre_stop("").run().exits(0);
    let sound = node.annotation(RECORD).unwrap();
    node.post_start("").run().exits(0).says("has what it had");
    let edited = |from: &str, to: &str| {
        assert!(sound.contains(from), "no {from} in {sound}");
        sound.replacen(from, to, 1)
    };
    let damaged = [
        "\x1b[2J{".into(),
        r#"{"version":1}"#.into(),
        r#"{"version":2}"#.into(),
        "[".repeat(10_000),
        sound[..sound.len() - 1].into(),
        edited("{", &format!(r#"{{"later":"{}","#, "x".repeat(LIMIT))),
        edited(GPUS, r#""a.test/gpu":"eight""#),
        edited(GPUS, r#""a.test/gpu":"""#),
        edited(GPUS, r#""a.test/gpu":"-8""#),
        edited(GPUS, r#""a.test/gpu":"2","a.test/gpu":"1""#),
        edited(r#""daemonSets":"#, r#""daemonSets":[],"daemonSets":"#),
        edited(r#""daemonSets":"#, r#""daemonSetz":"#),
        edited(r#""baseline":"#, r#""baselime":"#),
        edited("sound/static", "static"),
        edited("sound/critical", "/critical"),
        edited("sound/agent", "agent"),
    ];
    let later = (edited(r#""version":2"#, r#""version":3"#), "version 3");
    let cases = damaged.map(|record| (record, "damaged")).into_iter().chain([later]);
    each_at_once(cases.enumerate(), |(index, (record, why))| {
        let node = StandIn::new(shared(), &format!("unreadable-{index}"));
        node.annotate(RECORD, &record);
        shared().cordon(&node.name, true);
        for command in [node.pre_stop("--drain"), node.post_start("")] {
            let run = command.args("--timeout 5s").run().exits(1);
            run.blames(why).blames("node-gate reset").never_says("\x1b");
        }
        assert_eq!(node.annotation(RECORD).unwrap(), record);
        node.gate("reset").run().exits(0).says("it stays");
        assert_eq!(node.marks(), "cordon");
    });
}
