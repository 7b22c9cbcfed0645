//! What a drain and `post-start` make of real applications. Each case has nodes of its own, and they share a spare one.

use crate::support::applications::Application;
use crate::support::pods::{HALTED, Host, PASSING, RECORD, Rig};
use crate::support::workloads::serving;
use crate::support::*;

const SPARE: &str = "spare";

/// Where a pass is expected.
const DRAIN: &str = "pre-stop --drain --timeout 120s";

/// Where the deadline is expected: long enough for a pod to start and crash on a busy machine.
const FAILING_DRAIN: &str = "pre-stop --drain --timeout 30s";
const FAILING: &str = "post-start --stable-for 2s --timeout 45s";

/// A case's nodes, and the case.
type Case = (&'static [&'static str], fn(&Rig));

fn side_by_side(cases: &[Case]) {
    in_sandbox(|| {
        let nodes: Vec<&str> = cases.iter().flat_map(|(nodes, _)| *nodes).copied().collect();
        let rig = Rig::start(&[&[SPARE], &nodes[..]].concat());
        each_at_once(cases, |(_, case)| case(&rig));
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn updates_that_break_an_application_halt() {
    side_by_side(&[
        (&["node-a", "node-b"], replacements_crash_on_the_node_before),
        (&["undrained"], a_pod_crashes_after_a_reboot_with_no_drain),
        (&["pinned"], a_pod_that_can_run_only_here_is_let_back_to_be_judged),
    ]);
}

fn replacements_crash_on_the_node_before(rig: &Rig) {
    let (earlier, later) = (rig.host("node-a"), rig.host("node-b"));
    let web = Application {
        // Longer than it takes to end, so that evicting both at once would fail requests.
        seconds_to_start: 8,
        ..Application::new("web", &["node-a", "node-a"], &["node-b"])
    };
    let with_turn = |host: Host, drain: &str| host.gate(drain).args("--take-turn --selector web").run();
    rig.add_application(web);
    let traffic = rig.send_traffic(&["web"]);

    with_turn(earlier, DRAIN).exits(0);
    let is_serving: Vec<bool> = later.pods("app=web").iter().map(|pod| pod.is_serving).collect();
    assert_eq!(
        is_serving,
        [true, true],
        "the drain ended before both were Ready elsewhere"
    );
    earlier.break_workload("web");
    passes(earlier);

    for drain in [FAILING_DRAIN, "pre-stop --drain --timeout 10s"] {
        with_turn(later, drain)
            .exits(1)
            .blames(&web.workload())
            .blames("node-a");
        assert!(!later.is_cordoned() && later.annotation(HALTED).is_some());
        assert_eq!(serving(rig, "app=web"), 1);
    }
    with_turn(earlier, "pre-stop --timeout 5s").exits(1).blames("node-b");

    // The fix gets through. The pod is deleted only to spare the kubelet's back-off.
    earlier.mend_workload("web");
    rig.kubectl("delete pods --selector app=web --field-selector spec.nodeName=node-a");
    rig.await_serving("app=web", 2);
    with_turn(later, DRAIN).exits(0);
    assert_eq!(later.annotation(HALTED), None);
    passes(later);
    traffic.assert_none_failed();
}

fn a_pod_crashes_after_a_reboot_with_no_drain(rig: &Rig) {
    let host = rig.host("undrained");
    let shop = Application::new("shop", &["undrained"], &[]);
    rig.add_application(shop);
    host.gate("pre-stop").run().exits(0);
    host.break_workload("shop");
    host.reboot();
    host.gate(FAILING).run().exits(1).blames(&shop.workload());
    assert!(host.annotation(HALTED).is_some());

    host.mend_workload("shop");
    host.reboot();
    passes(host);
    assert_eq!(serving(rig, "app=shop"), 1);
}

fn a_pod_that_can_run_only_here_is_let_back_to_be_judged(rig: &Rig) {
    let host = rig.host("pinned");
    let store = Application::new("store", &["pinned"], &[]);
    rig.add_application(store);
    host.gate(DRAIN).run().exits(0).says(&store.workload());
    assert!(host.is_cordoned() && host.pods("app=store").is_empty());
    host.break_workload("store");
    host.reboot();
    let run = host.gate(FAILING).run().exits(1).blames(&store.workload());
    run.assert(|_| host.pods("app=store").len() == 1, "the pod to be let back")
        .assert(
            |_| host.is_cordoned() && host.annotation(HALTED).is_some(),
            "a cordon and a halt",
        );

    host.mend_workload("store");
    rig.kubectl("delete pods --selector app=store");
    passes(host);
    assert_eq!(serving(rig, "app=store"), 1);
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn good_updates_get_through() {
    side_by_side(&[
        (&["database"], one_single_replica_needs_another_that_can_run_only_here),
        (&["restarted"], applications_change_during_an_update_with_no_drain),
        (&["drained"], applications_change_during_a_drain),
        (&["crowded", "full"], there_is_no_room_for_the_replacements),
        (&["scratch"], an_empty_dir_goes_only_while_it_holds_no_data),
    ]);
}

fn one_single_replica_needs_another_that_can_run_only_here(rig: &Rig) {
    let host = rig.host("database");
    rig.add_application(Application::new("postgres", &["database"], &[]));
    rig.add_application(Application {
        needs: Some("postgres"),
        ..Application::new("wiki", &["database"], &[SPARE])
    });
    host.gate(DRAIN).run().exits(0);
    host.reboot();
    assert_eq!((serving(rig, "app=postgres"), serving(rig, "app=wiki")), (0, 1));
    passes(host);
    assert_eq!((serving(rig, "app=postgres"), serving(rig, "app=wiki")), (1, 1));
}

fn an_empty_dir_goes_only_while_it_holds_no_data(rig: &Rig) {
    let host = rig.host("scratch");
    rig.add_application(Application {
        has_empty_dir: true,
        ..Application::new("proxy", &["scratch"], &[SPARE])
    });
    let folder = "/var/lib/kubelet/pods/*/volumes/kubernetes.io~empty-dir/data";
    host.shell(&format!("cd {folder}; echo key >certificate"));
    host.gate(DRAIN).run_after_dry_run().exits(1).blames("has an emptyDir");
    host.shell(&format!("rm {folder}/certificate"));
    host.gate(DRAIN).run_after_dry_run().exits(0);
    assert_eq!(host.pods("app=proxy"), []);
}

/// Somebody's release, whose pods never become Ready anywhere.
fn release_a_broken_version(rig: &Rig, name: &str) {
    let patch = r#"{"spec": {"template": {"spec": {"containers": [{"name": "main", "command": ["false"]}]}}}}"#;
    rig.kubectl(&format!("patch deployment {name} --patch '{patch}'"));
}

fn applications_change_during_an_update_with_no_drain(rig: &Rig) {
    let host = rig.host("restarted");
    host.break_workload("dud");
    rig.launch(Application::new("dud", &["restarted"], &[]));
    rig.add_application(Application::new("released", &["restarted"], &[]));
    rig.add_application(Application::new("shrunk", &["restarted", "restarted"], &[]));
    host.gate("pre-stop").run().exits(0);

    rig.kubectl(
        r#"patch deployment released --patch '{"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}'"#,
    );
    release_a_broken_version(rig, "released");
    rig.kubectl("scale deployment shrunk --replicas 1");
    rig.await_serving("app=released", 0);
    host.reboot();
    passes(host);
    assert_eq!((serving(rig, "app=dud"), serving(rig, "app=shrunk")), (0, 1));
}

fn applications_change_during_a_drain(rig: &Rig) {
    let host = rig.host("drained");
    let slow = |name| Application {
        seconds_to_start: 6,
        ..Application::new(name, &["drained", "drained"], &[SPARE])
    };
    [host, rig.host(SPARE)]
        .iter()
        .for_each(|host| host.break_workload("hopeless"));
    rig.launch(Application::new("hopeless", &["drained"], &[SPARE]));
    each_at_once(["renewed", "halved", "retired"], |name| rig.add_application(slow(name)));

    let running = host.gate(DRAIN).start();
    eventually("the evictions have begun", || {
        !rig.host(SPARE).pods("app=halved").is_empty()
    });
    rig.kubectl("rollout restart deployment renewed");
    rig.kubectl("scale deployment halved --replicas 1");
    rig.kubectl("delete deployment retired");
    running.finish().exits(0);
    assert_eq!(host.pods("app"), []);
    host.restart_kubelet();
    passes(host);
    assert!(serving(rig, "app=renewed") >= 2 && serving(rig, "app=halved") == 1);
}

fn there_is_no_room_for_the_replacements(rig: &Rig) {
    let host = rig.host("crowded");
    let node = rig.node("full").unwrap();
    rig.add_application(Application {
        cpu_request: node["status"]["allocatable"]["cpu"].as_str().unwrap(),
        ..Application::new("ballast", &["full"], &[])
    });
    let pair = Application {
        cpu_request: "100m",
        ..Application::new("pair", &["crowded", "crowded"], &["full"])
    };
    rig.add_application(pair);
    let traffic = rig.send_traffic(&["pair"]);
    let refusal = host.gate(FAILING_DRAIN).run().exits(1).blames(&pair.workload());
    refusal
        .says("Insufficient cpu")
        .says("node-gate/allow-downtime")
        .assert(|_| !host.is_cordoned(), "our cordon to be lifted");
    assert_untouched(host);
    rig.await_serving("app=pair", 2);
    traffic.assert_none_failed();

    rig.kubectl("annotate pods --selector app=pair node-gate/allow-downtime=true");
    host.gate(DRAIN).run().exits(0);
    assert_eq!(host.pods("app=pair"), []);
    host.reboot();
    passes(host);
    assert_eq!(serving(rig, "app=pair"), 2);
}

#[track_caller]
fn passes(host: Host) {
    host.gate(PASSING).run().exits(0);
    assert_untouched(host);
}

#[track_caller]
pub(super) fn assert_untouched(host: Host) {
    assert_eq!(
        (host.is_cordoned(), host.annotation(RECORD), host.annotation(HALTED)),
        (false, None, None)
    );
}
