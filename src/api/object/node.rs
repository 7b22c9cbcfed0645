//! A Node.

use super::bounded::Quantities;
use super::{
    Condition, HALTED, Labels, Metadata, Named, PASSED, READY, RECORD, SCALE_DOWN_GUARDS, Slim, api_structs, timestamp,
};
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::SystemTime;

const CONTROL_PLANE_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node.kubernetes.io/microk8s-controlplane",
];

/// Quantities, as they are spelt, by the resource's name.
pub type Resources = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub created: Option<SystemTime>,
    pub labels: Labels,
    /// The values of our annotations.
    pub record: Option<String>,
    pub halt: Option<String>,
    pub last_pass: Option<String>,
    pub is_being_deleted: bool,
    pub is_cordoned: bool,
    /// The field managers that set `spec.unschedulable`.
    pub cordoned_by: Vec<String>,
    /// Those of `SCALE_DOWN_GUARDS` that it has.
    pub scale_down_guards: Vec<Annotation>,
    pub taints: Vec<Taint>,
    pub conditions: Vec<Condition>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub addresses: Vec<Address>,
    pub volumes_attached: Vec<String>,
    pub volumes_in_use: Vec<String>,
    pub boot_id: String,
    pub runtime_version: String,
    /// The default handler's name is empty.
    pub runtime_handlers: Vec<String>,
    pub kubelet_version: String,
    pub kubelet_port: u16,
}

#[derive(Clone, Debug)]
pub struct Annotation {
    pub key: &'static str,
    pub value: String,
    /// The field managers that set it.
    pub managers: Vec<String>,
}

impl Node {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.is(READY))
    }

    pub fn has_only_ready_true(&self) -> bool {
        let wanted = |condition: &Condition| if condition.is(READY) { "True" } else { "False" };
        self.conditions
            .iter()
            .all(|condition| condition.status == wanted(condition))
    }

    pub fn is_ready(&self) -> bool {
        self.ready().is_some()
            && self
                .conditions
                .iter()
                .filter(|condition| condition.is(READY))
                .all(Condition::is_true)
    }

    /// Whether the control plane has stopped hearing from its kubelet.
    pub fn is_silent(&self) -> bool {
        self.ready().is_none_or(|ready| ready.status == "Unknown")
    }

    pub fn has_reported(&self) -> bool {
        self.ready()
            .is_some_and(|ready| ready.reason != "NodeStatusNeverUpdated")
    }

    pub fn is_etcd(&self) -> bool {
        self.labels.contains_key("node-role.kubernetes.io/etcd")
    }

    pub fn is_control_plane(&self) -> bool {
        CONTROL_PLANE_LABELS
            .iter()
            .any(|label| self.labels.contains_key(*label))
    }

    pub fn allocatable_of(&self, resource: &str) -> &str {
        self.allocatable.get(resource).map_or("0", String::as_str)
    }

    pub fn has_boot_id(&self, boot_id: &str) -> bool {
        !boot_id.is_empty() && self.boot_id == boot_id
    }

    pub fn addresses_by_type(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut by_type = BTreeMap::<String, BTreeSet<String>>::new();
        for Address { kind, address } in self.addresses.iter().cloned() {
            by_type.entry(kind).or_default().insert(address);
        }
        by_type
    }

    pub fn ips(&self) -> Vec<IpAddr> {
        self.addresses
            .iter()
            .filter_map(|address| address.address.parse().ok())
            .collect()
    }
}

api_structs!(
    pub struct Taint {
        pub key: String,
        pub value: String,
        pub effect: String,
    }
);

impl Taint {
    pub const CORDON: &str = "node.kubernetes.io/unschedulable";

    /// The controller manager sets these while Ready is not `True`, and removes them a few seconds after.
    pub const NOT_READY: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

    pub fn no_schedule(key: &str) -> Self {
        Self {
            key: key.into(),
            value: String::new(),
            effect: "NoSchedule".into(),
        }
    }

    /// Whether it keeps pods off, and is neither the cordon's nor a role's.
    pub fn keeps_pods_off(&self) -> bool {
        matches!(&*self.effect, "NoSchedule" | "NoExecute")
            && self.key != Self::CORDON
            && !self.key.starts_with("node-role.kubernetes.io/")
    }
}

api_structs!(
    pub struct Address {
        #[serde(rename = "type")]
        pub kind: String,
        pub address: String,
    }

    pub struct Spec {
        unschedulable: bool,
        taints: Vec<Taint>,
    }

    pub struct Status {
        conditions: Vec<Condition>,
        addresses: Vec<Address>,
        capacity: Quantities,
        allocatable: Quantities,
        volumes_attached: Vec<Named>,
        volumes_in_use: Vec<String>,
        runtime_handlers: Vec<Named>,
        node_info: Option<Info>,
        daemon_endpoints: Endpoints,
    }

    struct Info {
        #[serde(rename = "bootID")]
        boot_id: String,
        container_runtime_version: String,
        kubelet_version: String,
    }

    struct Endpoints {
        kubelet_endpoint: Endpoint,
    }

    struct Endpoint {
        #[serde(rename = "Port")]
        port: i64,
    }
);

impl Status {
    pub fn has_node_info(&self) -> bool {
        self.node_info.is_some()
    }
}

impl Slim for Node {
    type Spec = Spec;
    type Status = Status;

    fn new(mut metadata: Metadata, spec: Spec, status: Status) -> Self {
        let info = status.node_info.unwrap_or_default();
        let mut annotations = std::mem::take(&mut metadata.annotations.0);
        let names = |entries: Vec<Named>| entries.into_iter().map(|entry| entry.name).collect();
        let mut scale_down_guards = Vec::new();
        for key in SCALE_DOWN_GUARDS {
            if let Some(value) = annotations.remove(key) {
                let managers = metadata.managers_of_guard(key);
                scale_down_guards.push(Annotation { key, value, managers });
            }
        }
        Self {
            scale_down_guards,
            record: annotations.remove(RECORD),
            halt: annotations.remove(HALTED),
            last_pass: annotations.remove(PASSED),
            cordoned_by: metadata.managers_of_cordon(),
            volumes_attached: names(status.volumes_attached),
            volumes_in_use: status.volumes_in_use,
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            created: timestamp(&metadata.creation_timestamp),
            labels: metadata.labels,
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            is_cordoned: spec.unschedulable,
            taints: spec.taints,
            conditions: status.conditions,
            capacity: status.capacity.0,
            allocatable: status.allocatable.0,
            addresses: status.addresses,
            boot_id: info.boot_id,
            runtime_version: info.container_runtime_version,
            runtime_handlers: names(status.runtime_handlers),
            kubelet_version: info.kubelet_version,
            kubelet_port: status.daemon_endpoints.kubelet_endpoint.port.try_into().unwrap_or(0),
        }
    }
}

/// A device plugin's resource, or another that Kubernetes does not count itself.
pub fn is_extended(resource: &str) -> bool {
    resource.contains('/') && !resource.contains("kubernetes.io/")
}

/// The number that a quantity such as `500m` or `2Gi` stands for; 0 if it is none.
pub fn amount(quantity: &str) -> f64 {
    parse_quantity(quantity).unwrap_or(0.0)
}

/// `None` for anything but a number that is not negative, with or without a unit.
pub fn parse_quantity(quantity: &str) -> Option<f64> {
    let unit_at = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len();
    let (number, unit) = quantity.split_at(unit_at);
    let place = |units: &[&str]| units.iter().position(|known| *known == unit).map(|index| index as i32);
    let factor = place(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])
        .map(|index| 1024_f64.powi(index))
        .or_else(|| place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|index| 1000_f64.powi(index - 3)));
    Some(number.parse::<f64>().ok()? * factor?).filter(|amount| amount.is_finite() && *amount >= 0.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_in_every_notation() {
        for (text, want) in [
            ("16", 16.0),
            ("500m", 0.5),
            ("2Ki", 2048.0),
            ("1k", 1e3),
            ("1e3", 1e3),
            ("x", 0.0),
        ] {
            assert_eq!(super::amount(text), want, "{text}");
        }
    }
}
