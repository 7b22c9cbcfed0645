//! What a node had before its update, and the comparison with it. One file takes and compares one thing.

mod accepted;
mod addresses;
mod boot;
mod canaries;
mod cordoned;
mod critical_pods;
mod csi_drivers;
mod daemon_sets;
mod devices;
mod dns;
mod labels;
mod pod_count;
mod pod_network;
mod probed;
mod recorded;
mod resources;
mod runtime_handlers;
mod service_network;
mod static_pods;
mod taints;
mod workloads;

pub use accepted::AcceptedLosses;
pub use boot::is_recent as is_boot_recent;
pub use recorded::{Comparison, Names, Present, best_pod};

use crate::api::{Node, Pod, ago};
use crate::engine::{Assessment, Check, Finding, State};
use crate::state::{Record, Unreadable};
use crate::text;
use crate::update::survey::Needs;
use recorded::Recorded;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::time::SystemTime;

/// Declares the baseline's fields and the two ways to go through them, so that a thing is listed only once.
macro_rules! baseline_of {
    ($($(#[$attribute:meta])* $field:ident: $thing:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct Baseline {
            /// In RFC 3339.
            taken: String,
            #[serde(rename = "bootID")]
            boot_id: String,
            /// The `boot::instance` of each Ready pod, by which a status from before a reboot is known.
            instances: Names,
            $($(#[$attribute])* pub $field: $thing,)*
            /// Things that later releases record.
            #[serde(flatten)]
            unknown: Map<String, Value>,
        }

        impl Baseline {
            fn things(&self) -> Vec<&dyn Recorded> {
                vec![$(&self.$field),*]
            }

            fn things_mut(&mut self) -> Vec<&mut dyn Recorded> {
                vec![$(&mut self.$field),*]
            }
        }
    };
}

// In the order of the report. A thing that version 1 of the record lacks needs `#[serde(default)]`.
baseline_of! {
    canaries: canaries::CanarySets,
    #[serde(flatten)]
    daemon_sets: daemon_sets::DaemonSets,
    static_pods: static_pods::StaticPods,
    critical_pods: critical_pods::CriticalPods,
    #[serde(default)]
    workloads: workloads::Workloads,
    resources: resources::Resources,
    #[serde(default)]
    pod_count: pod_count::PodCount,
    #[serde(default)]
    devices: devices::Devices,
    #[serde(default)]
    runtime_handlers: runtime_handlers::RuntimeHandlers,
    #[serde(default)]
    labels: labels::Labels,
    addresses: addresses::Addresses,
    taints: taints::Taints,
    cordoned: cordoned::Cordoned,
    drivers: csi_drivers::CsiDrivers,
    service_network: service_network::ServiceNetwork,
    dns: dns::Dns,
    #[serde(default)]
    pod_network: pod_network::PodNetwork,
}

impl Baseline {
    /// The one in this record, if it has one.
    pub fn of(record: Option<&Record>) -> Result<Option<Self>, Unreadable> {
        let Some(stored) = record.and_then(|record| record.baseline.as_ref()) else {
            return Ok(None);
        };
        match serde_json::from_str::<Self>(stored.json()) {
            Ok(baseline) if baseline.things().iter().all(|thing| thing.is_valid()) => Ok(Some(baseline)),
            _ => Err(Unreadable::Damaged),
        }
    }

    /// What `pre-stop` records. What a halted node has may be the broken update's doing, so nothing is added then.
    pub fn updated(earlier: Option<Self>, present: &Present<'_>, is_halted: bool) -> Self {
        let Some(mut baseline) = earlier else {
            return Self::take(present);
        };
        if !is_halted {
            baseline.add_gains(present);
        }
        baseline
    }

    fn take(present: &Present<'_>) -> Self {
        let mut baseline = Self {
            taken: text::time(present.now),
            boot_id: present.node.boot_id.clone(),
            instances: present.ready_pods().filter_map(boot::instance).collect(),
            ..Self::default()
        };
        baseline.things_mut().into_iter().for_each(|thing| thing.take(present));
        baseline
    }

    /// Nothing is lowered, or a second try at an update would take the broken state for normal.
    fn add_gains(&mut self, present: &Present<'_>) {
        // After a reboot, the instances that were recorded still tell which statuses are from before it.
        if present.node.boot_id == self.boot_id && present.pods.seen().is_some() {
            self.instances = present.ready_pods().filter_map(boot::instance).collect();
        }
        self.things_mut().into_iter().for_each(|thing| thing.add_gains(present));
    }

    pub fn taken(&self) -> &str {
        &self.taken
    }

    /// What has to be read for a comparison.
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        self.things().iter().for_each(|thing| thing.needs(&mut needs));
        needs
    }

    /// Marks the pods whose status was written before the node's reboot. `booted` is known only on the node itself.
    pub fn mark_stale(&self, pods: &mut [Pod], node: &Node, booted: Option<SystemTime>) {
        if node.boot_id != self.boot_id {
            boot::mark_stale(pods, &self.instances, booted);
        }
    }

    pub fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let detail = format!(
            "compared with what the node had{}: {}",
            ago(&self.taken, comparison.present.now),
            self.describe()
        );
        out.add(Finding::new(Check::Record, "baseline", State::Note, detail));
        self.things().iter().for_each(|thing| thing.compare(comparison, out));
    }

    /// Whether the node has all that it had, pods and probes aside.
    pub fn lacks_only_pods_or_probes(&self, comparison: &Comparison<'_>) -> bool {
        let mut out = Assessment::default();
        for thing in self.things().iter().filter(|thing| !thing.is_pods_or_probes()) {
            thing.compare(comparison, &mut out);
        }
        out.is_clear()
    }

    /// "2 DaemonSets, 1 static pod, the Service network, DNS".
    pub fn describe(&self) -> String {
        let parts: Vec<String> = self.things().iter().filter_map(|thing| thing.describe()).collect();
        if parts.is_empty() {
            "its addresses and taints".into()
        } else {
            parts.join(", ")
        }
    }

    /// The note of a `pre-stop` that finds this baseline.
    pub fn is_kept(&self, now: SystemTime) -> Finding {
        let detail = format!(
            "the one taken{} is kept, since no post-start has passed since",
            ago(&self.taken, now)
        );
        Finding::new(Check::Record, "baseline", State::Note, detail)
    }
}

/// Says what is left out of a baseline that is taken from this.
pub fn report_left_out(present: &Present<'_>, out: &mut Assessment) {
    for thing in Baseline::default().things() {
        thing.report_left_out(present, out);
    }
    if !present.is_on_the_node {
        let detail = "the Service network, DNS and the pod network are left out, since this is not the node itself";
        out.add(Finding::new(Check::Loss, "probes", State::Note, detail));
    }
}

#[cfg(test)]
mod properties;
