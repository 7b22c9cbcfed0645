//! Faults of the host that leave its pods and its network's probes working.

use super::compare::{fails, passes, pre_stop};
use crate::support::pods::{Fault, Rig};
use crate::support::workloads::DNS;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and nodes that run pods"]
fn each_fault_of_the_host_halts_by_its_name_until_it_is_mended() {
    in_sandbox(|| {
        let faults = [
            ("kubelet-tls", Fault::NoServingCertificate),
            ("kube-proxy", Fault::DeadKubeProxy),
            ("ip-forwarding", Fault::NoIpForwarding),
            ("mtu", Fault::SmallerMtu),
        ];
        let rig = Rig::start(&faults.map(|(name, _)| name));
        each_at_once(faults, |(name, fault)| {
            let host = rig.host(name);
            pre_stop(host);
            host.inject(fault);
            fails(host, "post-start --stable-for 2s --timeout 20s").says(&format!("--accept-loss {name}"));
            host.mend(fault);
            passes(host);
        });
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn dns_that_only_a_pod_on_the_node_answered_is_a_note_once_the_drain_has_moved_it() {
    in_sandbox(|| {
        let rig = Rig::start(&["resolver", "other"]);
        rig.prepare_for_drains();
        let [resolver, other] = ["resolver", "other"].map(|name| rig.host(name));
        let deployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
        let pin = |selector| json!({"spec": {"template": {"spec": {"nodeSelector": selector}}}});
        rig.kubectl("cordon other");
        rig.call("PATCH", deployment, &pin(json!(null)));
        rig.kubectl("rollout status -n kube-system deployment/coredns");
        eventually("one DNS pod is left", || rig.pods(DNS).len() == 1);
        rig.kubectl("uncordon other");
        // As a network policy that admits only pods: what the first host itself sends does not reach the other's pods.
        let node = rig.node("resolver").unwrap();
        let address = node["status"]["addresses"][0]["address"].as_str().unwrap();
        other.shell(&format!(
            "nft 'table ip only_pods {{ chain forward {{ type filter hook forward priority 0; ip saddr {address} drop; }}; }}'"
        ));
        resolver.gate("pre-stop --drain").run().exits(0).says("DNS");
        assert_eq!(other.pods(DNS).len(), 1);
        passes(resolver).says("the drain moved that pod");
    });
}
