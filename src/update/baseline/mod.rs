//! What a node had before its update, and the comparison with it. Each file takes and compares one subject.

mod accepted;
mod boot;
mod capacity;
mod comparison;
mod daemon_sets;
mod host;
mod pods;
mod probes;
mod scheduling;
mod workloads;

pub use accepted::AcceptedLosses;
pub use boot::is_recent as is_boot_recent;
pub use comparison::{Comparison, Names, NodeSnapshot, best_pod};

use crate::api::object::node::{amount, is_extended};
use crate::api::{Node, Pod, ago};
use crate::engine::{Assessment, Check, Finding};
use crate::health::relapse;
use crate::state::{LastPass, Record, Unreadable};
use crate::text;
use crate::update::survey::{Needs, PerProbe, ProbeResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::time::SystemTime;

/// A field that version 1 of the record lacks needs `#[serde(default)]`. Pods and their owners are `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    /// In RFC 3339.
    pub taken: String,
    #[serde(rename = "bootID")]
    boot_id: String,
    /// The `boot::instance` of each Ready pod, by which a status from before a reboot is known.
    instances: Names,

    /// The canaries' DaemonSets, Ready or not.
    pub canaries: Names,
    /// Those that had a Ready pod here.
    pub daemon_sets: Names,
    /// The container names of each DaemonSet that had a pod here, Ready or not.
    #[serde(default)]
    daemon_set_containers: BTreeMap<String, Names>,
    static_pods: Names,
    /// The Ready pods of a critical priority class that no other field covers.
    critical_pods: Names,
    #[serde(default)]
    pub workloads: workloads::Workloads,
    /// When the first try of a drain that has not passed began, in RFC 3339 and by the API server's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain_began: Option<String>,

    /// What is allocatable, as it is spelt, by the resource's name.
    resources: BTreeMap<String, String>,
    #[serde(default)]
    pod_count: usize,
    /// How many devices each driver has in its ResourceSlices.
    #[serde(default)]
    devices: BTreeMap<String, usize>,
    #[serde(default)]
    runtime_handlers: Names,
    #[serde(rename = "drivers")]
    csi_drivers: Names,

    /// The node's labels that its workloads select.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    /// By their types.
    addresses: BTreeMap<String, Names>,
    /// The keys of those that keep pods off.
    taints: Names,
    cordoned: bool,

    /// Whether each probe was answered.
    service_network: bool,
    dns: bool,
    #[serde(default)]
    pod_network: bool,
    /// DNS fell silent when the drain moved its pod off this node, as under a policy that admits only pods.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    dns_needs_local_pod: bool,
    #[serde(default, skip_serializing_if = "host::HostBaseline::is_empty")]
    host: host::HostBaseline,

    /// What later releases record.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Baseline {
    /// The one in this record, if it has one.
    pub fn of(record: Option<&Record>) -> Result<Option<Self>, Unreadable> {
        let Some(stored) = record.and_then(|record| record.baseline.as_ref()) else {
            return Ok(None);
        };
        match serde_json::from_str::<Self>(stored.json()) {
            Ok(baseline) if baseline.is_valid() => Ok(Some(baseline)),
            _ => Err(Unreadable::Damaged),
        }
    }

    /// False for a stored value that no `pre-stop` would have written.
    fn is_valid(&self) -> bool {
        let is_namespaced = |path: &String| {
            let parts = path.split_once('/');
            parts.is_some_and(|(namespace, name)| !namespace.is_empty() && !name.is_empty() && !name.contains('/'))
        };
        let pods = [
            &self.canaries,
            &self.daemon_sets,
            &self.static_pods,
            &self.critical_pods,
        ];
        pods.into_iter()
            .flatten()
            .chain(self.daemon_set_containers.keys())
            .all(is_namespaced)
            && self.workloads.are_valid()
            && self.resources.values().all(|quantity| amount(quantity) > 0.0)
            && self.devices.values().all(|count| *count > 0)
            && !self.runtime_handlers.contains("")
            && !self.labels.contains_key("")
    }

    /// What `pre-stop` records. What a halted node has may be the broken update's doing, so nothing is added then.
    pub fn updated(earlier: Option<Self>, present: &NodeSnapshot<'_>, is_halted: bool) -> Self {
        let Some(mut baseline) = earlier else {
            let mut baseline = Self::take(present);
            baseline.add_last_pass(present);
            return baseline;
        };
        if !is_halted {
            baseline.add_gains(present);
        }
        baseline
    }

    fn take(present: &NodeSnapshot<'_>) -> Self {
        // Only the first baseline has these, since a taint or a cordon that comes later may be the update's doing.
        let taints = present.node.taints.iter().filter(|taint| taint.keeps_pods_off());
        let mut baseline = Self {
            taken: text::time(present.now),
            boot_id: present.node.boot_id.clone(),
            taints: taints.map(|taint| taint.key.clone()).collect(),
            cordoned: present.node.is_cordoned,
            ..Self::default()
        };
        baseline.add_gains(present);
        baseline
    }

    /// What has gone since the last pass may have gone with an update that was installed before `pre-stop` ran.
    fn add_last_pass(&mut self, present: &NodeSnapshot<'_>) {
        let Some(pass) = LastPass::of(present.node) else { return };
        let failing = relapse::failing_daemon_sets(&pass, present.all_pods(), present.now);
        self.daemon_sets.extend(failing.into_iter().map(|(set, _)| set));
        if present
            .pods
            .seen()
            .is_some_and(|pods| relapse::has_lost_a_daemon_set(&pass, pods))
        {
            return;
        }
        for (name, quantity) in &pass.resources {
            capacity::raise_resource(self, name, quantity);
        }
        for (driver, count) in &pass.devices {
            capacity::raise_devices(self, driver, *count);
        }
    }

    /// For the look after a drain that has moved a DNS pod, which answered until then.
    pub fn note_dns_after_drain(&mut self, present: &NodeSnapshot<'_>) {
        let [_, dns, _] = &present.survey.probes;
        self.dns_needs_local_pod |=
            matches!(dns.seen(), Some(ProbeResult::Fails(..))) && !present.survey.shows_dns_down();
    }

    /// Nothing is lowered, or a second try at an update would take the broken state for normal.
    fn add_gains(&mut self, present: &NodeSnapshot<'_>) {
        // After a reboot, the instances that were recorded still tell which statuses are from before it.
        if present.node.boot_id == self.boot_id && present.pods.seen().is_some() {
            self.instances = present.ready_pods().filter_map(boot::instance).collect();
        }
        daemon_sets::take(self, present);
        pods::take(self, present);
        self.workloads.take(present);
        capacity::take(self, present);
        scheduling::take(self, present);
        probes::take(self, present);
        self.host.take(present);
    }

    /// What a pass leaves on the Node.
    pub fn last_pass(present: &NodeSnapshot<'_>) -> LastPass {
        let has = Self::take(present);
        let plugged = has.resources.into_iter().filter(|(name, _)| is_extended(name));
        LastPass::new(has.taken, has.daemon_sets, plugged.collect(), has.devices)
    }

    /// What has to be read for a comparison.
    pub fn needs(&self) -> Needs {
        Needs {
            drivers: !self.csi_drivers.is_empty(),
            slices: !self.devices.is_empty(),
            clock: self.host.clock,
            host: self.host.has_services(),
            probes: self.answered(),
        }
    }

    fn answered(&self) -> PerProbe<bool> {
        [self.service_network, self.dns, self.pod_network]
    }

    /// Marks the pods whose status was written before the node's reboot. `booted` is known only on the node itself.
    pub fn mark_stale(&self, pods: &mut [Pod], node: &Node, booted: Option<SystemTime>) {
        if node.boot_id != self.boot_id {
            boot::mark_stale(pods, &self.instances, booted);
        }
    }

    /// Adds a finding for each loss. Returns whether the node lacks nothing but pods and probes, as a cordon may cause.
    pub fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) -> bool {
        let age = ago(&self.taken, comparison.present.now);
        let detail = format!("compared with what the node had{age}: {}", self.describe());
        out.add(Check::Record.note("baseline", detail));
        daemon_sets::compare(self, comparison, out);
        pods::compare(self, comparison, out);
        self.workloads.compare(comparison, out);

        let mut of_the_machine = Assessment::default();
        capacity::compare(self, comparison, &mut of_the_machine);
        scheduling::compare(self, comparison, &mut of_the_machine);
        let lacks_only_pods_or_probes = of_the_machine.is_clear();
        of_the_machine.findings.into_iter().for_each(|finding| out.add(finding));

        probes::compare(self, comparison, out);
        // kube-proxy, and what turns forwarding on, can be pods.
        self.host.compare(comparison, out);
        lacks_only_pods_or_probes
    }

    /// "2 DaemonSets, 1 static pod, the Service network, DNS".
    pub fn describe(&self) -> String {
        let counts = [
            (self.daemon_sets.len(), "DaemonSet"),
            (self.static_pods.len(), "static pod"),
            (self.critical_pods.len(), "critical pod"),
            (self.workloads.0.len(), "workload"),
            (self.resources.len(), "resource"),
            (self.devices.values().copied().fold(0, usize::saturating_add), "device"),
            (self.runtime_handlers.len(), "runtime handler"),
            (self.labels.len(), "label"),
            (self.csi_drivers.len(), "CSI driver"),
        ];
        let counted = counts.into_iter().filter(|(count, _)| *count > 0);
        let mut parts: Vec<String> = counted.map(|(count, noun)| text::count(count, noun)).collect();
        parts.extend(probes::answered(self).map(str::to_owned));
        if parts.is_empty() {
            "its addresses and taints".into()
        } else {
            parts.join(", ")
        }
    }

    /// The note of a `pre-stop` that finds this baseline.
    pub fn kept_note(&self, now: SystemTime) -> Finding {
        let age = ago(&self.taken, now);
        let detail = format!("the one taken{age} is kept, since no post-start has passed since");
        Check::Record.note("baseline", detail)
    }
}

/// Says what is left out of a baseline that is taken from this.
pub fn report_left_out(present: &NodeSnapshot<'_>, out: &mut Assessment) {
    present
        .survey
        .slices
        .value_or_report(Check::Record, "ResourceSlices", out);
    present.survey.drivers.value_or_report(Check::Record, "CSINode", out);
    present.survey.clock_error.value_or_report(Check::Record, "clock", out);
    probes::report_left_out(present, out);
}

#[cfg(test)]
mod properties;
