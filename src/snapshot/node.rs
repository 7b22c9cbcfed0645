//! A Node, and its name.

use super::{Condition, FromObject, Labels, ObjectOf, READY, or_default};
use crate::text;
use serde::Deserialize;
use std::net::IpAddr;

/// A valid Node name, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeName {
    pub name: String,
    pub origin: &'static str,
}

impl NodeName {
    pub fn new(name: &str, origin: &'static str) -> Result<Self, String> {
        let lowered = name.trim().to_ascii_lowercase();
        if is_dns_name(&lowered) {
            return Ok(Self { name: lowered, origin });
        }
        Err(format!(
            "{origin} '{}' is not a Node name: use letters, digits, '-' and '.', 253 at most",
            text::quote(name)
        ))
    }
}

/// An RFC 1123 subdomain, as Kubernetes checks it.
pub fn is_dns_name(name: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_edge) && label.ends_with(is_edge) && label.chars().all(|c| is_edge(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: Labels,
    /// Whether it matches `--selector`. Lists keep this in place of the labels, to save memory.
    pub is_selected: bool,
    pub is_etcd: bool,
    pub is_control_plane: bool,
    pub is_being_deleted: bool,
    pub is_cordoned: bool,
    pub taints: Vec<Taint>,
    pub conditions: Vec<Condition>,
    pub boot_id: String,
    pub runtime_version: String,
    pub kubelet_version: String,
    pub kubelet_port: u16,
    pub addresses: Vec<IpAddr>,
}

impl Node {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.is(READY))
    }

    /// Why it is no member of the cluster, if it is not: such a Node neither counts nor blocks others.
    pub fn why_no_member(&self) -> Option<&'static str> {
        if self.ready().is_none_or(|ready| ready.reason == "NodeStatusNeverUpdated") {
            Some("has never reported its status")
        } else if self.is_being_deleted {
            Some("is being deleted")
        } else {
            None
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a taint")]
pub struct Taint {
    pub key: String,
    pub effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a Node's spec")]
pub struct Spec {
    #[serde(deserialize_with = "or_default")]
    unschedulable: bool,
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Node's status")]
pub struct Status {
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    addresses: Vec<Address>,
    #[serde(deserialize_with = "or_default")]
    node_info: Info,
    #[serde(deserialize_with = "or_default")]
    daemon_endpoints: Endpoints,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Info {
    #[serde(rename = "bootID")]
    boot_id: String,
    container_runtime_version: String,
    kubelet_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Endpoints {
    kubelet_endpoint: Endpoint,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Endpoint {
    port: i64,
}

impl FromObject for Node {
    type Api = k8s_openapi::api::core::v1::Node;
    type Spec = Spec;
    type Status = Status;

    fn from_object(object: ObjectOf<Self>) -> Self {
        let (metadata, spec, mut status) = (object.metadata, object.spec, object.status);
        let has_role =
            |role: &str| metadata.labels.keys().any(|key| key.strip_prefix("node-role.kubernetes.io/") == Some(role));
        status.conditions.shrink_to_fit();
        Self {
            is_selected: true,
            is_etcd: has_role("etcd"),
            is_control_plane: has_role("control-plane") || has_role("master"),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            is_cordoned: spec.unschedulable,
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            labels: metadata.labels,
            taints: spec.taints,
            addresses: status.addresses.iter().filter_map(|address| address.address.parse().ok()).collect(),
            conditions: status.conditions,
            boot_id: status.node_info.boot_id,
            runtime_version: status.node_info.container_runtime_version,
            kubelet_version: status.node_info.kubelet_version,
            kubelet_port: status.daemon_endpoints.kubelet_endpoint.port.try_into().unwrap_or(0),
        }
    }
}
