//! What a node had before its update.

use crate::api::object::node::{Resources, amount, is_extended};
use crate::api::{Node, Owner, Pod};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

type Names = BTreeSet<String>;

/// Pods and DaemonSets are named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Baseline {
    /// In RFC 3339.
    pub taken: String,
    #[serde(rename = "bootID")]
    pub boot_id: String,
    pub daemon_sets: Names,
    pub static_pods: Names,
    pub critical_pods: Names,
    /// The canaries' DaemonSets, Ready or not.
    pub canaries: Names,
    /// The `instance` of each of those pods, by which a status from before a reboot is known.
    pub instances: Names,
    pub resources: Resources,
    pub drivers: Names,
    pub addresses: BTreeMap<String, Names>,
    pub taints: Names,
    pub cordoned: bool,
    pub service_network: bool,
    pub dns: bool,
}

/// What a node has beside its Node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holdings<'a> {
    pub pods: &'a [Pod],
    pub drivers: &'a [String],
    pub service_network: bool,
    pub dns: bool,
}

impl Baseline {
    pub fn take(node: &Node, holdings: Holdings<'_>, now: SystemTime) -> Self {
        let is_kept =
            |name: &str| is_extended(name) || name.starts_with("hugepages-") || matches!(name, "cpu" | "memory");
        let resources = node
            .allocatable
            .iter()
            .filter(|(name, quantity)| is_kept(name) && amount(quantity) > 0.0);
        let canaries = holdings
            .pods
            .iter()
            .filter(|pod| pod.is_canary() && !pod.is_terminating);
        let mut baseline = Self {
            taken: crate::text::time(now),
            boot_id: node.boot_id.clone(),
            canaries: canaries.filter_map(Pod::daemon_set).collect(),
            resources: resources
                .map(|(name, quantity)| (name.clone(), quantity.clone()))
                .collect(),
            drivers: holdings.drivers.iter().cloned().collect(),
            addresses: node.addresses_by_type(),
            taints: node
                .taints
                .iter()
                .filter(|taint| taint.keeps_pods_off())
                .map(|taint| taint.key.clone())
                .collect(),
            cordoned: node.is_cordoned,
            service_network: holdings.service_network,
            dns: holdings.dns,
            ..Self::default()
        };
        for pod in holdings.pods.iter().filter(|pod| pod.is_ready()) {
            match pod.daemon_set() {
                Some(set) => baseline.daemon_sets.insert(set),
                None if pod.owner == Owner::Kubelet => baseline.static_pods.insert(pod.path()),
                None if pod.is_critical => baseline.critical_pods.insert(pod.path()),
                None => continue,
            };
            baseline.instances.extend(instance(pod));
        }
        baseline
    }
}

/// A short name for this very start of a pod's containers. It is stored, so it must never be computed otherwise.
pub fn instance(pod: &Pod) -> Option<String> {
    let starts: String = pod.starts().map(|(time, id)| format!("{time} {id}\n")).collect();
    let digest = ring::digest::digest(&ring::digest::SHA256, starts.as_bytes());
    let short = digest.as_ref().first_chunk().filter(|_| !starts.is_empty())?;
    Some(format!("{:08x}", u32::from_be_bytes(*short)))
}
