//! The probes of the pod network and of DNS, on real nodes.

use super::compare::{FAILING, fails, fails_until_mended, passes, pre_stop};
use crate::support::pods::{Fault, Host, Rig};
use crate::support::workloads::DNS;
use crate::support::*;
use serde_json::{Value, json};

const NODES: [&str; 4] = ["blackholed", "not-forwarding", "dropped-by-peers", "behind-a-policy"];

const DNS_IP: &str = "10.96.0.10";

/// Every node has a DNS pod of its own, and its questions go to that one, so DNS answers whatever the network does.
#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_node_that_no_longer_reaches_other_nodes_pods_halts_and_one_that_never_did_passes() {
    in_sandbox(|| {
        let rig = Rig::start(&NODES);
        run_dns_on_every_node(&rig);
        rig.add_canary();
        each_at_once(NODES, |name| {
            let host = rig.host(name);
            match name {
                "blackholed" => fails_until_mended(host, Fault::UnreachablePeers, "pod-network", &["DNS does not"]),
                // What the node itself sends does not pass its own FORWARD chain, so this takes a pod to see.
                "not-forwarding" => fails_until_mended(host, Fault::DroppedForwarding, "canary", &["DNS does not"]),
                "dropped-by-peers" => {
                    pre_stop(host).says("DNS, the pod network");
                    drop_in_forward(&rig, host);
                    fails(host, FAILING)
                        .blames("pod-network")
                        .says("--accept-loss pod-network\n");
                    on_every_node(&rig, &format!("nft delete table ip {name}"));
                    passes(host);
                }
                _ => {
                    drop_in_forward(&rig, host);
                    pre_stop(host)
                        .says("so it is not added to the record")
                        .never_says("DNS, the pod network");
                    host.restart_kubelet();
                    passes(host).never_says("pod-network");
                }
            }
        });
    });
}

fn run_dns_on_every_node(rig: &Rig) {
    let apart =
        json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}]);
    let pod = json!({"nodeSelector": null, "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}});
    let spec = json!({"replicas": NODES.len(), "strategy": {"type": "Recreate", "rollingUpdate": null}, "template": {"spec": pod}});
    rig.call(
        "PATCH",
        "/apis/apps/v1/namespaces/kube-system/deployments/coredns",
        &json!({"spec": spec}),
    );
    rig.await_serving(DNS, NODES.len());
    let local = json!({"spec": {"internalTrafficPolicy": "Local"}});
    rig.call("PATCH", "/api/v1/namespaces/kube-system/services/kube-dns", &local);
    for name in NODES {
        await_answer(rig.host(name), "cluster.local");
    }
}

/// No pod on another node takes a packet from this host's own address, as under a network policy.
fn drop_in_forward(rig: &Rig, host: Host) {
    let (name, node) = (host.name, rig.node(host.name).unwrap());
    let address = node["status"]["addresses"][0]["address"].as_str().unwrap();
    let chain = format!("type filter hook forward priority 0; ip saddr {address} drop;");
    on_every_node(
        rig,
        &format!("nft 'table ip {name} {{ chain forward {{ {chain} }}; }}'"),
    );
}

fn on_every_node(rig: &Rig, script: &str) {
    for name in NODES {
        rig.host(name).shell(script);
    }
}

fn await_answer(host: Host, domain: &str) {
    let ask =
        format!("busybox nslookup -timeout=1 kubernetes.default.svc.{domain} {DNS_IP} >/dev/null && echo yes || true");
    eventually("DNS answers", || host.shell(&ask).contains("yes"));
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn dns_is_checked_under_any_name_and_domain_or_the_report_says_that_it_was_not() {
    in_sandbox(|| {
        let rig = Rig::start(&["resolver", "worker"]);
        let worker = rig.host("worker");
        change_domain(&rig, "corp.test");
        rig.add_canary();
        let pods = rig.call("GET", &format!("/api/v1/pods?labelSelector={DNS}"), &Value::Null);
        let endpoint = json!({"ip": pods["items"][0]["status"]["podIP"], "nodeName": "resolver"});
        let mut service = "kube-system/services/kube-dns".to_owned();
        let mut move_service = |namespace: &str, name: &str, labels: Value| {
            rig.call("DELETE", &format!("/api/v1/namespaces/{service}"), &Value::Null);
            let _ = rig.try_call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
            let (metadata, ports) = (
                json!({"name": name, "labels": labels}),
                json!([{"port": 53, "protocol": "UDP"}]),
            );
            let path = format!("/api/v1/namespaces/{namespace}");
            let spec = json!({"clusterIP": DNS_IP, "ports": ports});
            rig.call(
                "POST",
                &format!("{path}/services"),
                &json!({"metadata": metadata, "spec": spec}),
            );
            let subsets = json!([{"addresses": [endpoint], "ports": ports}]);
            rig.call(
                "POST",
                &format!("{path}/endpoints"),
                &json!({"metadata": metadata, "subsets": subsets}),
            );
            service = format!("{namespace}/services/{name}");
            let rules =
                format!("{{ nft list ruleset; iptables-save; }} 2>/dev/null | grep -c {namespace}/{name} || true");
            eventually("kube-proxy knows it", || worker.shell(&rules).trim() != "0");
            await_answer(worker, "corp.test");
        };

        for (namespace, name, labels) in [
            ("kube-system", "resolver", json!({"app": "resolver"})),
            ("openshift-dns", "dns-default", json!({})),
            ("names", "coredns", json!({"k8s-app": "coredns"})),
        ] {
            move_service(namespace, name, labels);
            pre_stop(worker).says("the Service network, DNS, the pod network");
            passes(worker)
                .says("deleted kube-system/node-gate-canary")
                .never_says("not checked");
        }
        pre_stop(worker);
        worker.inject(Fault::UnreachablePeers);
        fails(worker, "post-start --stable-for 0s --timeout 10s").says("--accept-loss dns ");
        worker.mend(Fault::UnreachablePeers);
        passes(worker);

        move_service("names", "unheard-of", json!({}));
        pre_stop(worker).says("DNS was not checked: the DNS Service was not found");
        passes(worker).says("DNS was not checked");
    });
}

/// Names outside the domain, `cluster.local` among them, go to an address in the sandbox that nothing has.
fn change_domain(rig: &Rig, domain: &str) {
    let corefile = format!(
        ".:53 {{\n ready\n kubernetes {domain} in-addr.arpa {{\n kubeconfig /config/kubeconfig local\n \
         fallthrough in-addr.arpa\n }}\n forward . 192.0.2.99\n}}\n"
    );
    let patch = json!({"data": {"Corefile": corefile}});
    rig.call("PATCH", "/api/v1/namespaces/kube-system/configmaps/coredns", &patch);
    let config = repository("tests/rig/pods/kubelet.yaml").display().to_string();
    for host in ["resolver", "worker"].map(|name| rig.host(name)) {
        // Only this node sees the mount.
        host.shell(&format!(
            "sed s/cluster.local/{domain}/ '{config}' >/run/kubelet.yaml; mount --bind /run/kubelet.yaml '{config}'"
        ));
        host.restart_kubelet();
    }
    rig.kubectl(&format!("delete pods --namespace kube-system --selector {DNS}"));
    rig.await_serving(DNS, 1);
    await_answer(rig.host("worker"), domain);
}
