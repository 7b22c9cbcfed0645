//! One rolling update of three real nodes under traffic, with node-gate and then with kubectl.

use crate::support::applications::{QUICK_AND_SLOW, THREE_NODES};
use crate::support::pods::{Host, Rig};
use crate::support::*;
use std::time::Instant;

fn with_node_gate(host: Host) {
    host.gate("pre-stop --take-turn --drain").run().exits(0);
    host.reboot();
    host.gate("post-start").run().exits(0);
}

fn with_kubectl(host: Host) {
    let name = host.name;
    host.cluster.kubectl(&format!("drain {name} --ignore-daemonsets"));
    host.reboot();
    host.cluster
        .kubectl(&format!("wait --for condition=Ready node/{name} --timeout 5m"));
    host.cluster.kubectl(&format!("uncordon {name}"));
}

pub fn run() {
    let rig = Rig::start(&THREE_NODES);
    for (tool, update) in [("node-gate", with_node_gate as fn(Host)), ("kubectl", with_kubectl)] {
        each_at_once(QUICK_AND_SLOW, |application| rig.add_application(application));
        let traffic = rig.send_traffic(&QUICK_AND_SLOW.map(|application| application.name));
        let began = Instant::now();
        THREE_NODES.iter().for_each(|name| update(rig.host(name)));
        let seconds = began.elapsed().as_secs_f64();
        // An application can still be down when the last command has ended.
        rig.await_serving("app", 4);
        let (settled, tally) = (began.elapsed().as_secs_f64(), traffic.stop());
        println!(
            "rolling update, {tool:<9}  {:>4} of {:>4} requests failed  {seconds:>5.1} s, all replicas Ready after {settled:.1} s",
            tally.failures.len(),
            tally.sent
        );
        for name in QUICK_AND_SLOW.map(|application| application.name) {
            rig.kubectl(&format!("delete deployment,service {name} --cascade=foreground"));
            rig.kubectl(&format!("label nodes --all {name}-"));
        }
    }
}
