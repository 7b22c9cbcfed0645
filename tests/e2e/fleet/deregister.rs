use crate::support::mock::{Handler, Mock, hang, reply};
use crate::support::node::{labelled, listener, on_this_machine};
use crate::support::relay::{Mode, Relay};
use crate::support::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

fn deregister(cluster: &Cluster, node: &str, flags: &str) -> Gate {
    gate("deregister --timeout 6s --node")
        .arg(node)
        .args(flags)
        .config(cluster.role_config("deregister"))
}

#[test]
#[ignore = "needs an API server"]
fn a_node_is_deleted_once_its_lease_has_stood_still_for_its_duration() {
    let cluster = Cluster::empty();
    cluster.create(healthy("gone"));
    cluster.renew("gone", 3);
    deregister(&cluster, "gone", "--dry-run --timeout 30s")
        .run()
        .exits(0)
        .says("would be deregistered");
    assert!(cluster.node("gone").is_some());
    deregister(&cluster, "gone", "--proof lease --timeout 30s")
        .run()
        .exits(0)
        .lasts_at_least(3.0)
        .says("its Node was deleted");
    assert!(cluster.node("gone").is_none());
    deregister(&cluster, "gone", "").run().exits(0).says("it has no Node");
}

#[test]
#[ignore = "needs an API server"]
fn a_live_a_control_plane_and_a_re_created_node_are_never_deleted() {
    let cluster = Cluster::empty();
    let kubelet = listener();
    cluster.create(healthy("renewing"));
    cluster.create(healthy("leaseless"));
    cluster.create(on_this_machine(healthy("running-here"), &kubelet));
    // The gate is in a container on this node: the boot ID is the same, and the kubelet's socket is out of sight.
    let mut contained = on_this_machine(healthy("contained"), &listener());
    contained["status"]["addresses"] = json!([{"type": "ExternalIP", "address": "192.0.2.99"}]);
    cluster.create(contained);
    for role in ["control-plane", "master", "etcd"] {
        cluster.create(labelled(healthy(role), &format!("node-role.kubernetes.io/{role}"), ""));
        cluster.renew(role, 1);
    }
    cluster.renew("running-here", 1);
    let _renewals = ["renewing", "contained"].map(|name| cluster.keep_renewing(name, 3));
    let cases = [
        ("renewing", "seen to renew"),
        ("contained", "seen to renew"),
        ("leaseless", "of the 40s"),
        ("running-here", "still runs here"),
        ("control-plane", "never deleted"),
        ("master", "never deleted"),
        ("etcd", "never deleted"),
    ];
    each_at_once(cases, |(name, why)| {
        deregister(&cluster, name, "").run().exits(1).says(why);
        assert!(cluster.node(name).is_some());
    });

    cluster.create(healthy("reborn"));
    cluster.renew("reborn", 3);
    let running = deregister(&cluster, "reborn", "").start().until("not run out");
    running.child.signal(rustix::process::Signal::STOP);
    cluster.delete("reborn");
    cluster.create(healthy("reborn"));
    running.child.signal(rustix::process::Signal::CONT);
    running.finish().exits(1).says("re-created");
    assert!(cluster.node("reborn").is_some());
}

#[test]
#[ignore = "needs an API server"]
fn a_kubelet_that_is_between_two_restarts_keeps_its_node() {
    let cluster = Cluster::empty();
    for name in ["restarting", "new"] {
        cluster.create(on_this_machine(healthy(name), &listener()));
    }
    // Each start renews the Lease. A kubelet that has just registered has none yet.
    let restarts = cluster.keep_renewing("restarting", 40);
    each_at_once(["restarting", "new"], |name| {
        deregister(&cluster, name, "")
            .run()
            .exits(1)
            .says("its Lease has not lapsed");
        assert!(cluster.node(name).is_some());
    });
    drop(restarts);
    thread::scope(|scope| {
        scope.spawn(|| {
            deregister(&cluster, "new", "--timeout 90s")
                .run()
                .exits(0)
                .lasts_at_least(15.0)
        });
        // One reading shows a lapse that began before the run.
        sleep(17.0);
        let run = deregister(&cluster, "restarting", "--timeout 60s").run().exits(0);
        run.says("its Node was deleted").never_says("has not lapsed");
    });
    assert!(cluster.node("restarting").is_none() && cluster.node("new").is_none());
}

#[test]
#[ignore = "needs an API server"]
fn a_webhooks_403_is_named_and_no_role_is_offered_for_it() {
    let cluster = Cluster::empty();
    cluster.create(on_this_machine(healthy("guarded"), &listener()));
    cluster.renew("guarded", 1);
    let webhook = Mock::tls(&cluster.dir, |request, out| {
        let body = request.split_once("\r\n\r\n").unwrap().1;
        let uid = serde_json::from_str::<Value>(body).unwrap()["request"]["uid"].clone();
        let response = json!({"uid": uid, "allowed": false, "status": {"code": 403, "message": "change freeze"}});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        reply(out, 200, &review.to_string())
    });
    let hook = json!({"name": "freeze.a.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": webhook.url, "caBundle": shell(&cluster.dir, "base64 --wrap 0 ca.crt")},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["nodes"]}]});
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    cluster.call(
        "POST",
        hooks,
        &json!({"metadata": {"name": "freeze"}, "webhooks": [hook]}),
    );
    eventually("the webhook is in force", || {
        let answer = cluster.try_call("DELETE", "/api/v1/nodes/guarded?dryRun=All", &Value::Null);
        answer.is_err_and(|error| error.contains("change freeze"))
    });
    let run = deregister(&cluster, "guarded", "--timeout 10s").run().exits(3);
    run.says("whoever runs freeze.a.test")
        .says("change freeze")
        .never_says("node-gate manifests");
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_a_finalizer_keeps_is_not_called_gone() {
    let cluster = Cluster::empty();
    let mut node = on_this_machine(healthy("kept"), &listener());
    node["metadata"]["finalizers"] = json!(["a.test/hold"]);
    cluster.create(node);
    cluster.renew("kept", 1);
    sleep(2.0);
    let run = deregister(&cluster, "kept", "-o json")
        .run()
        .exits(1)
        .says("finalizers");
    assert_eq!(run.finding("deletion")["state"], "pass");
}

#[test]
#[ignore = "needs an API server"]
fn an_outage_in_which_no_kubelet_could_renew_is_not_silence() {
    let cluster = Cluster::empty();
    cluster.create(healthy("n"));
    cluster.renew("n", 4);
    let relay = Relay::to(cluster.port, Mode::Open);
    let running = deregister(&cluster, "n", "--timeout 12s")
        .args(&relay.flag())
        .start()
        .until("not run out");
    relay.set(Mode::Cut);
    sleep(5.0);
    relay.set(Mode::Open);
    sleep(1.5);
    let _renewals = cluster.keep_renewing("n", 4);
    running.finish().exits(1);
    assert!(cluster.node("n").is_some());
}

/// A server that leaves all but the Lease to `handler`.
fn with_lapsed_lease(handler: impl Handler) -> Mock {
    let renewal = json!({"time": "2001-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:renewTime": {}}}});
    let lease =
        json!({"kind": "Lease", "metadata": {"name": "n", "managedFields": [renewal]}, "spec": {"renewTime": "t"}})
            .to_string();
    Mock::start(move |request, out| {
        if !request.contains("/leases/") {
            return handler(request, out);
        }
        let (date, length) = ("Mon, 01 Jan 2001 00:01:00 GMT", lease.len());
        write!(
            out,
            "HTTP/1.1 200 OK\r\ndate: {date}\r\ncontent-length: {length}\r\n\r\n{lease}"
        )
    })
}

/// No real server can be made to change a Node just between the gate's read and its deletion.
#[test]
fn the_deletion_carries_preconditions_and_a_conflict_is_no_pass() {
    let mut node = on_this_machine(healthy("n"), &listener());
    (node["metadata"]["uid"], node["metadata"]["resourceVersion"]) = ("the-uid".into(), "7".into());
    let conflict = json!({"kind": "Status", "reason": "Conflict", "message": "Precondition failed"}).to_string();
    let mock = with_lapsed_lease(move |request, out| {
        if request.starts_with("DELETE") {
            reply(out, 409, &conflict)
        } else {
            reply(out, 200, &node.to_string())
        }
    });
    mock.gate("deregister --node n --timeout 2s")
        .run()
        .exits(3)
        .says("Precondition failed");
    let (_, deletion) = mock
        .requests()
        .into_iter()
        .find(|(_, request)| request.starts_with("DELETE"))
        .unwrap();
    assert!(
        deletion.contains(r#""uid":"the-uid""#) && deletion.contains(r#""resourceVersion":"7""#),
        "{deletion}"
    );
}

fn absence() -> String {
    json!({"kind": "Status", "reason": "NotFound", "details": {"name": "n", "kind": "nodes"}}).to_string()
}

#[test]
fn every_report_has_the_deletion_whatever_follows_it() {
    let cases = [
        ("answered", "fails", 3, "done"),
        ("answered", "hangs", 3, "done"),
        ("hangs", "", 3, "unconfirmed"),
        ("lost", "absent", 0, "done"),
    ];
    each_at_once(cases, |(deletion, afterwards, code, write)| {
        let (node, is_deleted) = (
            on_this_machine(healthy("n"), &listener()).to_string(),
            AtomicBool::new(false),
        );
        let mock = with_lapsed_lease(
            move |request, out| match (request.starts_with("DELETE"), deletion, afterwards) {
                (true, "hangs", _) => hang(),
                (true, ..) => {
                    is_deleted.store(true, Ordering::SeqCst);
                    if deletion == "lost" {
                        Err(std::io::ErrorKind::Other.into())
                    } else {
                        reply(out, 200, &node)
                    }
                }
                _ if !is_deleted.load(Ordering::SeqCst) => reply(out, 200, &node),
                (.., "hangs") => hang(),
                (.., "absent") => reply(out, 404, &absence()),
                _ => reply(out, 500, ""),
            },
        );
        let run = mock.gate("deregister --node n --timeout 3s -o json").run().exits(code);
        assert_eq!(run.finding("deletion")["write"], write);
    });
}

#[test]
fn nothing_is_deleted_on_a_reading_that_was_suspended() {
    let (node, readings) = (on_this_machine(healthy("n"), &listener()), AtomicUsize::new(0));
    let mock = with_lapsed_lease(move |_, out| match readings.fetch_add(1, Ordering::SeqCst) {
        0 => {
            sleep(1.0);
            reply(out, 200, &node.to_string())
        }
        _ => reply(
            out,
            200,
            &labelled(node.clone(), "node-role.kubernetes.io/etcd", "").to_string(),
        ),
    });
    let running = mock.gate("deregister --node n --timeout 7s").start();
    eventually("a request", || !mock.requests().is_empty());
    running.child.signal(rustix::process::Signal::STOP);
    sleep(3.5);
    running.child.signal(rustix::process::Signal::CONT);
    running.finish().exits(1);
    assert!(mock.requests().iter().all(|(_, request)| request.starts_with("GET")));
}
