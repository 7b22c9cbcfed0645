//! What `manifests` prepares, and what the canary's token may do, on a real API server.

use crate::support::deployment::Deployment;
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::{Value, json};

const SYSTEM: &str = "/api/v1/namespaces/kube-system";
const KINDS: &str = "serviceaccounts,daemonsets,roles,rolebindings,clusterroles,clusterrolebindings,\
    validatingadmissionpolicies,validatingadmissionpolicybindings";

/// The shipped DaemonSet's pod on this node. It never starts. Returns the token that the node's kubelet gets for it.
fn token_of_canary(cluster: &Cluster, node: &str) -> String {
    let pod = cluster.add_canary(node);
    let bound =
        json!({"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]});
    let (request, mut answer) = (
        json!({"spec": {"boundObjectRef": bound}}).to_string(),
        (0, String::new()),
    );
    eventually("the kubelet gets a token", || {
        let path = format!("{SYSTEM}/serviceaccounts/node-gate-canary/token");
        answer = cluster.send("POST", &path, &request, Some(node)).unwrap();
        answer.0 == 201
    });
    serde_json::from_str::<Value>(&answer.1).unwrap()["status"]["token"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
#[ignore = "needs an API server"]
fn the_canarys_token_can_surge_a_pod_of_its_own_node_and_do_nothing_else() {
    let cluster = Cluster::empty();
    cluster.apply_manifests("--drain");
    let [own, other] = ["own", "other"].map(|name| StandIn::new(&cluster, name));
    for node in [&own, &other] {
        let labels = json!({"metadata": {"labels": {"app": "web", "pod-template-hash": "h1"}}});
        node.add_pod("web", "ReplicaSet/web-h1", labels);
    }
    let token = token_of_canary(&cluster, "own");
    let unbound = cluster.kubectl("create token node-gate-canary -n kube-system");
    let patch = |token: &str, node: &str, patch: &Value| {
        let config = cluster.config_for("canary.kubeconfig", json!({"token": token.trim()}));
        let kubectl = Gate::new("kubectl").args(&format!("patch pod web -n {node}"));
        kubectl
            .arg("--patch")
            .arg(patch.to_string())
            .arg("--cache-dir")
            .arg(cluster.dir.join("cache"))
            .config(config)
            .run()
    };
    // kubectl reads a pod before it patches it.
    cluster.kubectl("create clusterrole reader --verb get --resource pods");
    cluster
        .kubectl("create clusterrolebinding reader --clusterrole reader --serviceaccount kube-system:node-gate-canary");
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "deployment"});
    let surge = json!({"metadata": {"labels": {"pod-template-hash": null}, "annotations": {"node-gate/surged": "h1"},
        "ownerReferences": [owner]}});
    let with = |pointer: &str, key: &str, value: Value| {
        let mut changed = surge.clone();
        changed.pointer_mut(pointer).unwrap()[key] = value;
        changed
    };
    eventually("the policy is in force", || {
        patch(
            &token,
            "other",
            &json!({"metadata": {"labels": {"probe": now().replace(':', "")}}}),
        )
        .stderr
        .contains("node-gate-surge")
    });
    let mut controller = owner.clone();
    controller["controller"] = true.into();
    for (token, node, change) in [
        (&token, "other", surge.clone()),
        (&unbound, "own", surge.clone()),
        (&token, "own", with("/metadata/labels", "app", "other".into())),
        (&token, "own", with("/metadata/annotations", "other", "x".into())),
        (&token, "own", with("/metadata", "finalizers", json!(["a.test/hold"]))),
        (
            &token,
            "own",
            with("/metadata/annotations", "node-gate/surged", "h2".into()),
        ),
        (
            &token,
            "own",
            json!({"metadata": {"labels": {"pod-template-hash": "h2"}}}),
        ),
        (
            &token,
            "own",
            json!({"metadata": {"labels": {"pod-template-hash": null}}}),
        ),
        (
            &token,
            "own",
            with(
                "/metadata",
                "ownerReferences",
                json!([{"$patch": "delete", "uid": "web-h1"}, controller]),
            ),
        ),
        (
            &token,
            "own",
            with("/metadata/ownerReferences/0", "name", "stranger".into()),
        ),
        (
            &token,
            "own",
            with("", "spec", json!({"containers": [{"name": "main", "image": "other"}]})),
        ),
    ] {
        patch(token, node, &change)
            .exits(1)
            .logs("ValidatingAdmissionPolicy 'node-gate-surge'");
    }
    patch(&token, "own", &surge).exits(0);
    let put_back = json!({"metadata": {"labels": {"pod-template-hash": "h1"}, "annotations": {"node-gate/surged": null},
        "ownerReferences": [{"$patch": "delete", "uid": "deployment"}]}});
    patch(&token, "own", &put_back).exits(0);

    cluster.kubectl("delete clusterrole,clusterrolebinding reader");
    cluster.kubectl("delete --filename manifests.yaml");
    let left = cluster.kubectl(&format!("get -A -o name {KINDS}"));
    assert!(!left.contains("node-gate"), "{left}");
}

#[test]
#[ignore = "needs an API server"]
fn turns_need_no_right_to_read_every_pod_and_a_drain_is_told_how_to_get_it() {
    let cluster = Cluster::empty();
    cluster.apply_manifests("--image registry.test/busybox@sha256:0123");
    let image = cluster.kubectl("get daemonsets -A -o jsonpath={..image}");
    assert_eq!(image, "registry.test/busybox@sha256:0123");
    let [node, _] = ["one", "two"].map(|name| StandIn::new(&cluster, name));
    Deployment::new(&node, "web", 1, 1);
    node.gate("status").run().exits(0);
    node.gate("cluster").args(AT_ONCE).run().exits(0);
    node.pre_stop("--take-turn").run().exits(0);
    assert_eq!(cluster.send("GET", "/api/v1/pods", "", Some("one")).unwrap().0, 403);
    let drain = node.pre_stop("--drain --timeout 5s").run();
    drain.exits(3).says("node-gate manifests --drain | kubectl apply -f -");
}

#[test]
#[ignore = "needs an API server"]
fn no_right_is_printed_without_its_policy() {
    let without_policies = "--runtime-config=admissionregistration.k8s.io/v1/validatingadmissionpolicies=false";
    let cluster = Cluster::start_with(&[
        without_policies,
        "--disable-admission-plugins=ValidatingAdmissionPolicy,TaintNodesByCondition,ServiceAccount",
    ]);
    let old = gate("manifests --drain")
        .config(cluster.admin_config())
        .run()
        .exits(0)
        .logs("Kubernetes 1.30");
    let unseen = gate("manifests --drain --server http://127.0.0.1:1")
        .run()
        .exits(3)
        .logs("could not be asked");
    for run in [old, unseen] {
        run.says("name: node-gate-nodes").never_says("verbs: [patch]");
    }
    for file in std::fs::read_dir(repository("templates/rbac")).unwrap() {
        assert!(!read(file.unwrap().path()).contains("name: node-gate-canary"));
    }
    gate("manifests --image")
        .arg("a\n  command: [rm]")
        .run()
        .exits(2)
        .logs("an image's name");
    gate("manifests --role update")
        .run()
        .exits(0)
        .says("name: node-gate-update")
        .never_says("DaemonSet\n");
}
