//! A drain keeps applications serving, and `post-start` holds a node to the ones that it had.

use crate::support::deployment::{Deployment, status};
use crate::support::stand_in::{StandIn, grant_nodes_role, pool};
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
    let cluster = Cluster::empty();
    let [node, _other] = ["n", "other"].map(|name| StandIn::new(&cluster, name));
    let (web, version) = (Deployment::new(&node, "web", 1, 1), node.resource_version());
    // Before Kubernetes 1.32 a kubelet may read all pods, so it is a credential with no role that reads the peers.
    let nobody = cluster.user_config("nobody", "/CN=nobody");
    node.pre_stop("--drain --timeout 4s --peers-kubeconfig")
        .arg(nobody)
        .run_after_dry_run()
        .exits(3)
        .says("node-gate manifests --role can-stop");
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
fn the_tied_pod_of_a_webhook_on_nodes_stays_and_the_role_of_0_3_0_still_drains() {
    let cluster = Cluster::empty();
    grant_nodes_role(&cluster);
    let [node, other] = ["n", "other"].map(|name| StandIn::new(&cluster, name));
    let tied = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "n"}}});
    for name in ["hook", "plain"] {
        Deployment::with(&node, name, 1, 1, tied.clone());
        let port = if name == "hook" { 443 } else { 80 };
        cluster.kubectl(&format!("create service clusterip -n n {name} --tcp {port}"));
    }
    // No Node here has this label, so the server never calls it.
    let webhook = json!({"name": "nodes.a.test", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "n", "name": "hook"}}, "objectSelector": {"matchLabels": {"guarded": "true"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["nodes"]}]});
    cluster.call(
        "POST",
        "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
        &json!({"metadata": {"name": "hook"}, "webhooks": [webhook]}),
    );
    let _kubelet = node.keep_ending_pods();
    node.pre_stop("--drain")
        .run_after_dry_run()
        .exits(0)
        .says("n/hook-0: it stays")
        .never_says("careful");
    assert_eq!(node.pods(), ["hook-0"]);

    let rule = |group: &str, resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let rules = [
        rule("", "nodes", &["get", "list"]),
        rule("", "pods", &["list"]),
        rule("*", "*/scale", &["get"]),
    ];
    cluster.call(
        "PATCH",
        "/apis/rbac.authorization.k8s.io/v1/clusterroles/node-gate-nodes",
        &json!({"rules": rules}),
    );
    eventually("the role is in force", || {
        cluster
            .send("GET", "/apis/apps/v1/namespaces/n/deployments/any", "", Some("n"))
            .unwrap()
            .0
            == 403
    });
    let web = Deployment::new(&node, "web", 1, 1);
    let running = node.pre_stop("--drain").start().until("has no replacement");
    web.add(&other.name);
    let run = running
        .finish()
        .exits(0)
        .lasts_at_least(10.0)
        .says("n/hook-0: it stays");
    assert_eq!(
        run.stdout
            .matches("may not read Deployments and StatefulSets, or webhook configurations")
            .count(),
        1
    );
}

#[test]
#[ignore = "needs an API server"]
fn a_record_that_the_drain_would_take_past_its_limit_is_refused_before_the_turn() {
    let [node] = pool("large-record");
    // Each takes about 290 bytes of the record, and the drain adds about 25.
    let long = "a".repeat(225);
    (0..205).for_each(|index| {
        node.add_pod(
            &format!("p-{index}"),
            &format!("ReplicaSet/{index:03}-{long}"),
            Value::Null,
        )
    });
    let version = node.resource_version();
    let run = node
        .take_turn("--drain --timeout 10m")
        .run_after_dry_run()
        .exits(1)
        .blames("past the limit of 64 KiB");
    run.assert(|run| run.seconds < 300.0, "an end before the timeout");
    assert_eq!((node.resource_version(), node.pods().len()), (version, 205));
    node.pre_stop("").run().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn in_a_large_namespace_only_the_workloads_pods_are_read() {
    let [node, other] = pool("large-namespace");
    let (web, _kubelet) = (Deployment::new(&node, "web", 2, 1), node.keep_ending_pods());
    web.add(&other.name);
    let stranger =
        json!({"metadata": {"generateName": "stranger-"}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
    (0..250).for_each(|_| {
        _ = node
            .cluster
            .call("POST", node.pod_path("").trim_end_matches('/'), &stranger)
    });
    let mock = gateway::gateway(&node, |_| gateway::Fate::Pass);
    let running = mock
        .gate("pre-stop --drain --timeout 60s")
        .args("--node")
        .arg(&node.name)
        .start()
        .until("has no replacement");
    web.add(&other.name);
    running.finish().exits(0);
    let requests = mock.requests();
    let lists = requests
        .iter()
        .filter(|(_, request)| request.contains(&format!("/namespaces/{}/pods?", node.name)));
    assert_eq!(
        lists
            .filter(|(_, request)| !request.contains("labelSelector=app"))
            .count(),
        2
    );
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
