//! `pre-stop` and `post-start` on a full node, with their probes answered by this process.

use crate::measure::{at_most, busiest_second, compare, in_turn_after, peak_mb, seconds, show};
use crate::support::node::{listener, on_this_machine};
use crate::support::stand_in::{RECORD, StandIn};
use crate::support::*;
use serde_json::{Value, json};
use std::net::{TcpListener, UdpSocket};

/// Adds pods of an ordinary size, of which every tenth is a DaemonSet's.
fn add_pods(node: &StandIn, numbers: std::ops::Range<usize>) {
    let variables: Vec<Value> = (0..10)
        .map(|index| json!({"name": format!("SETTING_{index}"), "value": "x".repeat(24)}))
        .collect();
    let container = json!({"name": "main", "image": "registry.example.com/team/service:v1.2.3", "env": variables,
        "ports": [{"containerPort": 8080}], "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}}, "volumeMounts": [{"name": "cache", "mountPath": "/cache"}]});
    let more = json!({"spec": {"containers": [container], "volumes": [{"name": "cache", "emptyDir": {}}]}});
    for number in numbers {
        let kind = if number % 10 == 0 { "DaemonSet" } else { "ReplicaSet" };
        node.add_pod(
            &format!("service-{number}"),
            &format!("{kind}/service-{number}"),
            more.clone(),
        );
    }
}

/// The sandbox's own loopback device takes the two cluster IPs.
fn serve_the_probes(cluster: &Cluster) {
    shell(
        "/",
        "ip address add 10.96.0.1/32 dev lo; ip address add 10.96.0.10/32 dev lo",
    );
    let spec = json!({"clusterIP": "10.96.0.10", "ports": [{"port": 53, "protocol": "UDP"}]});
    let metadata = json!({"name": "kube-dns", "labels": {"k8s-app": "kube-dns"}});
    cluster.call(
        "POST",
        "/api/v1/namespaces/kube-system/services",
        &json!({"metadata": metadata, "spec": spec}),
    );
    let subsets =
        json!([{"addresses": [{"ip": "10.96.0.10", "nodeName": "other"}], "ports": [{"port": 53, "protocol": "UDP"}]}]);
    cluster.call(
        "POST",
        "/api/v1/namespaces/kube-system/endpoints",
        &json!({"metadata": metadata, "subsets": subsets}),
    );
    let (api, dns) = (
        TcpListener::bind("10.96.0.1:443").unwrap(),
        UdpSocket::bind("10.96.0.10:53").unwrap(),
    );
    std::thread::spawn(move || api.incoming().count());
    std::thread::spawn(move || {
        let mut message = [0; 512];
        while let Ok((length, asker)) = dns.recv_from(&mut message) {
            message[2] |= 0x80;
            dns.send_to(&message[..length], asker).unwrap();
        }
    });
}

/// A node for which this process stands in as the kubelet, with a CSI driver.
fn local_node<'a>(cluster: &'a Cluster, kubelet: &TcpListener) -> StandIn<'a> {
    let node = StandIn::new(cluster, "full");
    node.patch(on_this_machine(
        json!({"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.10"}]}}),
        kubelet,
    ));
    let drivers = json!({"metadata": {"name": "full"}, "spec": {"drivers": [{"name": "disk.test", "nodeID": "1"}]}});
    cluster.call("POST", "/apis/storage.k8s.io/v1/csinodes", &drivers);
    node
}

pub fn run(program: &str) {
    let ((cluster, audit), kubelet) = (Cluster::start_audited(), listener());
    let node = local_node(&cluster, &kubelet);
    serve_the_probes(&cluster);
    let config = format!("--kubeconfig {}", cluster.kubelet_config("full").display());
    let ours = |arguments: &str| format!("{program} {arguments} {config}");
    let (reset, pre_stop, post_start) = (ours("reset"), ours("pre-stop"), ours("post-start --stable-for 0s"));
    let kubectl = format!("kubectl wait --for=condition=Ready node/full {config}");
    for (from, pods) in [(0, 25), (25, 110), (110, 250)] {
        add_pods(&node, from..pods);
        let [before, after, theirs] =
            in_turn_after(21, [(&reset, &pre_stop), (&pre_stop, &post_start), ("", &kubectl)]);
        show(&format!("pre-stop, {pods} pods"), before);
        show(&format!("post-start, {pods} pods"), after);
        seconds(&pre_stop);
        let record = node.annotation(RECORD).unwrap();
        assert!(record.contains(r#""serviceNetwork":true,"dns":true"#));
        at_most(
            &format!("the record, {pods} pods"),
            "bytes",
            record.len() as f64,
            65536.0,
        );
        if pods == 110 {
            compare(
                "pre-stop, 110 pods: wall time",
                "ms",
                before.wall_ms,
                theirs.wall_ms,
                4.0,
            );
            compare(
                "post-start, 110 pods: wall time",
                "ms",
                after.wall_ms,
                theirs.wall_ms,
                4.0,
            );
            waiting(&node, &audit, ours);
        }
    }
}

fn waiting(node: &StandIn, audit: &cluster::Audit, ours: impl Fn(&str) -> String) {
    at_most(
        "post-start: time beyond its 15 s hold",
        "s",
        seconds(&ours("post-start -q")) - 15.0,
        2.0,
    );
    // With our cordon in place, a reading has the most to ask for.
    seconds(&ours("pre-stop --drain --drain-selector none"));
    node.set_pod("service-0", "False", 1);
    let earlier = audit.requests().len();
    at_most(
        "a waiting post-start: peak memory",
        "MB",
        peak_mb(&ours("post-start --timeout 30s")),
        8.0,
    );
    let requests = &audit.requests()[earlier..];
    println!("a waiting post-start: {} requests in 28 s", requests.len());
    // The first reading also finds the Services and reads the Lease, and the last is followed by the halt and the Event.
    at_most(
        "a waiting post-start: requests a second",
        "",
        busiest_second(&requests[9..requests.len() - 3]),
        5.0,
    );
    node.set_pod("service-0", "True", 1);
    seconds(&ours("reset"));
}
