//! Stand-in Nodes.

use serde_json::{Value, json};
use std::time::SystemTime;

pub fn now() -> String {
    humantime::format_rfc3339_micros(SystemTime::now()).to_string()
}

pub fn condition(kind: &str, status: &str) -> Value {
    let message = format!("{kind} reads {status}");
    json!({"type": kind, "status": status, "reason": format!("Why{kind}"), "message": message, "lastHeartbeatTime": now(), "lastTransitionTime": now()})
}

pub fn healthy(name: &str) -> Value {
    with_conditions(name, &[("Ready", "True"), ("MemoryPressure", "False")])
}

pub fn with_conditions(name: &str, conditions: &[(&str, &str)]) -> Value {
    let conditions: Vec<Value> = conditions
        .iter()
        .map(|(kind, status)| condition(kind, status))
        .collect();
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {}, "status": {"conditions": conditions}})
}

pub fn labelled(mut node: Value, key: &str, value: &str) -> Value {
    node["metadata"]["labels"][key] = value.into();
    node
}

/// Makes the test process stand in for the Node's kubelet, as `--proof local` sees it.
pub fn on_this_machine(mut node: Value, kubelet: &std::net::TcpListener) -> Value {
    node["status"]["nodeInfo"]["bootID"] = super::read("/proc/sys/kernel/random/boot_id").trim().into();
    node["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": kubelet.local_addr().unwrap().port()}});
    node
}

pub fn listener() -> std::net::TcpListener {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap()
}
