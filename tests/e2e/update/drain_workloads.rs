//! A drain keeps applications serving, and `post-start` holds a node to the ones that it had.

use crate::support::deployment::{Deployment, status};
use crate::support::stand_in::{HALTED, StandIn, pool};
use crate::support::*;
use serde_json::{Value, json};

/// Long enough for a few readings on a busy machine.
const FAILING: &str = "--drain --timeout 8s";

const LONG_AGO: &str = "2026-01-01T00:00:00Z";

fn running() -> Value {
    json!({"running": {"startedAt": LONG_AGO}})
}

#[test]
#[ignore = "needs an API server"]
fn of_eight_replicas_two_are_away_at_a_time() {
    let [node, other] = pool("eight");
    let (web, _kubelet) = (Deployment::new(&node, "web", 8, 8), node.keep_ending_pods());
    let mut running = node.pre_stop("--drain --timeout 3m").start();
    for _ in 0..4 {
        eventually("two are away", || web.pods().len() <= 6);
        sleep(1.0);
        assert!(web.pods().len() == 6 && running.is_running());
        (0..2).for_each(|_| _ = web.add(&other.name));
    }
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn the_last_ready_pod_is_never_evicted_unless_that_is_allowed() {
    let ways = ["annotation", "--accept-loss=deployment/*", "--ignore-workloads"];
    each_at_once(ways.into_iter().enumerate(), |(index, way)| {
        let [node, _] = pool(&format!("last-{index}"));
        let (web, _kubelet) = (Deployment::new(&node, "web", 2, 1), node.keep_ending_pods());
        web.add_unschedulable();
        let run = node
            .pre_stop(FAILING)
            .run_after_dry_run()
            .exits(1)
            .blames("last Ready pod")
            .blames(&web.workload());
        run.says(&format!(
            "kubectl annotate pod -n {} web-0 node-gate/allow-downtime=true",
            node.name
        ));
        assert_eq!(
            (node.marks(), web.pods()),
            (String::new(), vec!["web-0".into(), "web-1".into()])
        );

        let mut drain = node.pre_stop("--drain");
        if way == "annotation" {
            node.cluster.kubectl(&format!(
                "annotate pod -n {} web-0 node-gate/allow-downtime=true",
                node.name
            ));
        } else {
            drain = drain.arg(way);
        }
        let running = drain.start();
        eventually("it is evicted", || web.pods() == ["web-1"]);
        web.add_unschedulable();
        running.finish().exits(0);
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_replacement_frees_the_last_pod_only_once_it_has_stayed_ready() {
    let [node, other] = pool("steady");
    let (web, _kubelet) = (Deployment::new(&node, "web", 2, 2), node.keep_ending_pods());
    let running = node.pre_stop("--drain --timeout 2m").start().until("last Ready pod");
    let began = std::time::Instant::now();
    let replacement = web.add(&other.name);
    eventually("the last one goes", || web.pods() == [replacement.clone()]);
    assert!(began.elapsed().as_secs() >= 10);
    web.add(&other.name);
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn with_no_replacement_only_one_is_evicted_and_a_scale_down_ends_the_wait() {
    let [node, other] = pool("quota");
    let (web, _kubelet) = (Deployment::new(&node, "web", 3, 3), node.keep_ending_pods());
    node.pre_stop(FAILING)
        .run_after_dry_run()
        .exits(1)
        .blames(&format!("{} has no replacement", web.workload()));
    node.pre_stop(FAILING)
        .run_after_dry_run()
        .exits(1)
        .blames("has no replacement");
    assert_eq!((node.marks(), web.pods().len()), ("record".into(), 2));

    web.pods().iter().for_each(|pod| node.remove_pod(pod));
    web.add(&other.name);
    let running = node.pre_stop("--drain").start().until("has no replacement");
    web.scale(1);
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_second_try_awaits_what_the_first_left_away_and_not_what_had_come_back() {
    each_at_once(["", "--leaving"], |flag| {
        let [node, other] = pool(&format!("again{flag}"));
        let (web, _kubelet) = (Deployment::new(&node, "web", 1, 1), node.keep_ending_pods());
        let drain = || node.pre_stop("--drain").args(flag);
        let running = drain().start().until("has no replacement");
        running.child.signal(rustix::process::Signal::TERM);
        running.finish().exits(143);
        assert_eq!(node.marks(), "record");

        let running = drain().start().until("has no replacement");
        let replacement = web.add(&other.name);
        running.finish().exits(0);
        node.set_pod(&replacement, "False", 1);
        drain().run_after_dry_run().exits(0);
        assert_eq!(node.record()["baseline"].is_null(), flag == "--leaving");
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_replacement_with_no_probe_has_to_run_for_a_moment() {
    let [node, other] = pool("no-probe");
    let (web, _kubelet) = (Deployment::new(&node, "web", 1, 1), node.keep_ending_pods());
    let running = node.pre_stop("--drain").start().until("has no replacement");
    let began = std::time::Instant::now();
    web.add(&other.name);
    running.finish().exits(0);
    assert!(began.elapsed().as_secs() >= 2);
}

#[test]
#[ignore = "needs an API server"]
fn a_pod_that_never_worked_does_not_hide_that_its_twin_waits_for_the_node() {
    let [node, other] = pool("never-worked");
    let (web, _kubelet) = (Deployment::new(&node, "web", 3, 1), node.keep_ending_pods());
    web.add(&other.name);
    web.add_crashing(&node.name, "first");
    let running = node.pre_stop("--drain").start().until("has no replacement");
    web.add_crashing(&other.name, "first");
    web.add_unschedulable();
    running.finish().exits(0).says("until this node is back");
}

#[test]
#[ignore = "needs an API server"]
fn a_pod_that_comes_back_to_the_node_does_not_free_its_twin() {
    let [node, _] = pool("returning");
    let web = Deployment::with(
        &node,
        "web",
        2,
        2,
        json!({"spec": {"tolerations": [{"operator": "Exists"}]}}),
    );
    let _kubelet = node.keep_ending_pods();
    let running = node
        .pre_stop("--drain --timeout 20s")
        .start()
        .until("has no replacement");
    web.add(&node.name);
    running.finish().exits(1).blames("last Ready pod");
    assert_eq!(web.pods().len(), 2);
}

#[test]
#[ignore = "needs an API server"]
fn without_the_role_nothing_is_changed() {
    let cluster = Cluster::start();
    let [node, _other] = ["n", "other"].map(|name| StandIn::new(&cluster, name));
    let (web, version) = (Deployment::new(&node, "web", 1, 1), node.resource_version());
    // Before Kubernetes 1.32 a kubelet may read all pods, so it is a credential with no role that reads the peers.
    let nobody = cluster.user_config("nobody", "/CN=nobody");
    node.pre_stop("--drain --timeout 4s --peers-kubeconfig")
        .arg(nobody)
        .run_after_dry_run()
        .exits(3)
        .says("kubectl apply -f templates/rbac/");
    assert_eq!((node.resource_version(), web.pods().len()), (version, 1));

    let _kubelet = node.keep_ending_pods();
    let running = node
        .pre_stop("--drain --peers-kubeconfig")
        .arg(cluster.role_config("can-stop"))
        .start()
        .until("no replacement");
    web.add("other");
    running.finish().exits(0).says("it has one replica");
}

#[test]
#[ignore = "needs an API server"]
fn replacements_that_fail_halt_the_rollout_until_a_drain_passes() {
    let [node, suspect] = pool("halting");
    let (web, single) = (
        Deployment::new(&node, "web", 2, 2),
        Deployment::new(&node, "single", 1, 1),
    );
    let _kubelet = node.keep_ending_pods();
    let running = node
        .take_turn("--drain --timeout 15s")
        .start()
        .until("has no replacement");
    let crashing = web.add_crashing(&suspect.name, "first");
    running
        .finish()
        .exits(1)
        .blames(&web.workload())
        .blames("CrashLoopBackOff")
        .blames("halting-1 is the suspect");
    let assert_is_halted = || {
        assert_eq!(
            (node.marks(), web.pods().len(), single.pods().len()),
            ("record halt".into(), 2, 1)
        );
        assert!(node.annotation(HALTED).unwrap().contains("halting-1"));
        suspect.take_turn("--timeout 3s").run().exits(1).blames("halting-0");
    };
    assert_is_halted();
    node.take_turn(FAILING)
        .run()
        .exits(1)
        .blames("halting-1 is the suspect");
    node.post_start("").run().exits(1).blames("its drain halted");
    assert_is_halted();

    web.set_status(
        &crashing,
        status("True", json!({"waiting": null, "running": {}}), 3, LONG_AGO),
    );
    let running = node.take_turn("--drain").start();
    eventually("the second goes", || web.pods().len() == 1);
    assert_eq!(single.pods().len(), 1);
    web.add(&suspect.name);
    eventually("the single replica goes", || single.pods().is_empty());
    single.add(&suspect.name);
    running.finish().exits(0);
    assert_eq!(node.marks(), "record cordon");
    node.post_start("").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn only_a_replacement_that_says_something_of_its_node_names_a_suspect() {
    let cases = [
        (
            "sealed",
            "first",
            status("False", running(), 0, LONG_AGO),
            "record halt",
            false,
        ),
        (
            "creating",
            "first",
            status(
                "False",
                json!({"waiting": {"reason": "ContainerCreating"}}),
                0,
                LONG_AGO,
            ),
            "record halt",
            true,
        ),
        ("slow", "first", status("False", running(), 0, &now()), "record", false),
        (
            "release",
            "second",
            status("False", json!({"waiting": {"reason": "CrashLoopBackOff"}}), 2, LONG_AGO),
            "record",
            false,
        ),
    ];
    each_at_once(cases, |(name, revision, status, marks, has_suspect)| {
        let [node, other] = pool(name);
        let (web, _kubelet) = (Deployment::new(&node, "web", 2, 1), node.keep_ending_pods());
        web.add(&other.name);
        let running = node
            .pre_stop("--drain --timeout 15s")
            .start()
            .until("has no replacement");
        web.add_with_status(&other.name, revision, status);
        let run = running.finish().exits(1).blames(&web.workload());
        assert_eq!(
            (node.marks(), run.summary().contains("suspect")),
            (marks.into(), has_suspect),
            "{name}"
        );
    });
}

#[test]
#[ignore = "needs an API server"]
fn what_waits_for_the_node_is_let_back_and_required() {
    each_at_once(["good", "bad", "leaving"], |update| {
        let [node, other] = pool(&format!("waits-{update}"));
        let (database, client) = (
            Deployment::new(&node, "database", 1, 1),
            Deployment::new(&node, "client", 1, 1),
        );
        let _kubelet = node.keep_ending_pods();
        let flags = if update == "leaving" {
            "--drain --leaving --timeout 15s"
        } else {
            "--drain"
        };
        let running = node.pre_stop(flags).start().until("has no replacement");
        let (pending, dependent) = (database.add_unschedulable(), client.add_crashing(&other.name, "first"));
        if update == "leaving" {
            node.remove_pod(&dependent);
            client.add(&other.name);
            running.finish().exits(1).blames("no other node can take");
            return;
        }
        running.finish().exits(0).says("until this node is back");

        let running = node
            .post_start(if update == "bad" { "--timeout 15s" } else { "" })
            .start();
        eventually("our cordon is lifted", || !node.is_cordoned());
        node.remove_pod(&pending);
        if update == "bad" {
            database.add_crashing(&node.name, "first");
            running
                .finish()
                .exits(1)
                .blames(&format!("{} is not Ready (CrashLoopBackOff)", database.workload()));
            assert_eq!(node.marks(), "record halt cordon");
            // Nor is an admin's cordon an excuse for a pod that fails here.
            [false, true]
                .into_iter()
                .for_each(|is_cordoned| node.set_cordon(is_cordoned));
            node.post_start("--timeout 5s")
                .run()
                .exits(1)
                .blames(&database.workload());
        } else {
            database.add(&node.name);
            let mut running = running.until(&format!("waiting: {}", client.workload()));
            assert!(running.is_running());
            node.set_pod(&dependent, "True", 4);
            running.finish().exits(0);
        }
    });
}

#[test]
#[ignore = "needs an API server"]
fn with_no_drain_only_a_pod_that_is_here_and_should_work_is_a_loss() {
    type Update = fn(&StandIn, &Deployment);
    let cases: [(&str, Update, i32); 5] = [
        ("crashes", |node, _| node.set_pod("web-0", "False", 1), 1),
        (
            "replaced",
            |node, web| {
                node.remove_pod("web-0");
                web.add_crashing(&node.name, "first");
            },
            1,
        ),
        ("left", |node, _| node.remove_pod("web-0"), 0),
        (
            "released",
            |node, web| {
                node.remove_pod("web-0");
                web.add_crashing(&node.name, "second");
            },
            0,
        ),
        (
            "swapped",
            |node, _| {
                node.set_pod("web-0", "False", 0);
                node.set_pod("web-1", "True", 3);
            },
            0,
        ),
    ];
    each_at_once(cases, |(name, update, code)| {
        let [node] = pool(&format!("undrained-{name}"));
        let web = Deployment::with(
            &node,
            "web",
            2,
            1,
            json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
        );
        web.add_crashing(&node.name, "first");
        node.pre_stop("").run().exits(0).says("1 workload");
        update(&node, &web);
        let run = node.post_start("--timeout 6s").run().exits(code);
        if code == 1 {
            run.blames(&web.workload());
            node.post_start("--accept-loss").arg(web.workload()).run().exits(0);
        }
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_standby_on_another_node_may_have_become_the_leader() {
    let [node, other] = pool("leader");
    let (vault, plain) = (
        Deployment::with(
            &node,
            "vault",
            2,
            1,
            json!({"spec": {"priorityClassName": "system-cluster-critical"}}),
        ),
        Deployment::new(&node, "plain", 2, 1),
    );
    let twin = plain.add_with_status(&other.name, "first", status("False", running(), 0, LONG_AGO));
    let standby = vault.add_with_status(&other.name, "first", status("False", running(), 0, LONG_AGO));
    node.pre_stop("").run().exits(0);
    vault.set_status("vault-0", status("False", running(), 0, &now()));
    let waiting = node.post_start("").start().until(&vault.workload());
    vault.set_status(&standby, status("True", running(), 0, &now()));
    waiting.finish().exits(0).says("vault-1 has taken over");

    // An ordinary replica that turns Ready elsewhere says nothing of this one.
    node.pre_stop("").run().exits(0);
    plain.set_status("plain-0", status("False", running(), 0, &now()));
    plain.set_status(&twin, status("True", running(), 0, &now()));
    node.post_start("--timeout 6s").run().exits(1).blames(&plain.workload());
}

#[test]
#[ignore = "needs an API server"]
fn a_custom_controller_wants_its_scale_if_it_has_one_and_else_its_count() {
    each_at_once([("Scaled", 0), ("Plain", 1)], |(kind, code)| {
        let (singular, api) = (kind.to_lowercase(), "/apis/a.test/v1");
        let [node, _] = pool(&singular);
        let subresources = json!({"scale": (code == 0).then(|| json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}))});
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({"metadata": {"name": format!("{singular}xs.a.test")}, "spec": {"group": "a.test", "scope": "Namespaced",
            "names": {"kind": kind, "plural": format!("{singular}xs")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": subresources}]}});
        node.cluster.call(
            "POST",
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &definition,
        );
        let object =
            json!({"apiVersion": "a.test/v1", "kind": kind, "metadata": {"name": "app"}, "spec": {"replicas": 0}});
        eventually("it is served", || {
            node.cluster
                .try_call("POST", &format!("{api}/namespaces/{}/{singular}xs", node.name), &object)
                .is_ok()
        });
        let owners =
            json!([{"apiVersion": "a.test/v1", "kind": kind, "name": "app", "uid": "app", "controller": true}]);
        node.add_pod("app-0", "", json!({"metadata": {"ownerReferences": owners}}));
        let _kubelet = node.keep_ending_pods();
        let run = node.pre_stop(FAILING).run_after_dry_run().exits(code);
        assert_eq!(
            run.summary().contains(&format!("{singular}/{}/app", node.name)),
            code == 1
        );
    });
}
