//! What the node offers its pods: resources, room, devices, runtime handlers and CSI drivers.

use super::{Baseline, Comparison, NodeSnapshot};
use crate::api::Node;
use crate::api::object::ResourceSlice;
use crate::api::object::node::{amount, is_extended};
use crate::engine::{Assessment, Check};
use crate::fault::Fault;
use crate::text;
use std::collections::BTreeSet;

/// A new kernel or kubelet keeps a little more or less of these for itself, so they may fall by a tenth.
const VARYING: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

const PODS: &str = "pods";

pub fn take(baseline: &mut Baseline, present: &NodeSnapshot<'_>) {
    let (node, survey) = (present.node, present.survey);
    for (name, quantity) in &node.allocatable {
        let is_recorded = is_extended(name) || name.starts_with("hugepages-") || VARYING.contains(&&**name);
        if is_recorded {
            raise_resource(baseline, name, quantity);
        }
    }

    // A node that is over its limit already does not have to gain room.
    let live_pods = present.all_pods().iter().filter(|pod| pod.is_live()).count();
    baseline.pod_count = baseline.pod_count.max(live_pods.min(room_for_pods(node)));

    let slices = survey.slices.seen().and_then(Option::as_deref).unwrap_or_default();
    for driver in BTreeSet::from_iter(slices.iter().map(|slice| &slice.driver)) {
        raise_devices(baseline, driver, count_devices(slices, driver));
    }

    // The entry with no name only repeats the default handler.
    let handlers = node.runtime_handlers.iter().filter(|name| !name.is_empty());
    baseline.runtime_handlers.extend(handlers.cloned());
    baseline
        .csi_drivers
        .extend(survey.drivers.seen().into_iter().flatten().cloned());
}

pub fn raise_resource(baseline: &mut Baseline, name: &str, quantity: &str) {
    if amount(quantity) > baseline.resources.get(name).map_or(0.0, |known| amount(known)) {
        baseline.resources.insert(name.to_owned(), quantity.to_owned());
    }
}

pub fn raise_devices(baseline: &mut Baseline, driver: &str, count: usize) {
    if count > baseline.devices.get(driver).copied().unwrap_or(0) {
        baseline.devices.insert(driver.to_owned(), count);
    }
}

pub fn compare(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    for (name, before) in &baseline.resources {
        compare_resource(comparison, name, before, out);
    }
    compare_room(comparison, baseline.pod_count, out);
    for (driver, before) in &baseline.devices {
        compare_devices(comparison, driver, *before, out);
    }
    compare_runtime_handlers(baseline, comparison, out);
    for driver in &baseline.csi_drivers {
        let present = comparison.require(&comparison.present.survey.drivers, driver, out);
        if present.is_some_and(|present| !present.contains(driver)) {
            let detail = "this CSI driver is no longer registered";
            let loss = comparison.loss(driver, detail, "check its pod on this node");
            out.add(loss.brief(format!("CSI driver {} is gone", text::quote(driver))));
        }
    }
}

fn compare_resource(comparison: &Comparison<'_>, name: &str, before: &str, out: &mut Assessment) {
    let after = comparison.present.node.allocatable_of(name);
    if amount(after) >= amount(before) {
        return;
    }
    let detail = format!("{} allocatable, down from {}", text::quote(after), text::quote(before));
    let repair = if !VARYING.contains(&name) {
        "check its driver and device plugin, or the kernel's settings"
    } else if amount(after) * 10.0 < amount(before) * 9.0 {
        "check the machine's size, and what the kubelet reserves"
    } else {
        return out.add(Check::Loss.note(name, detail));
    };
    out.add(comparison.fall(name, after, &detail, repair));
}

fn room_for_pods(node: &Node) -> usize {
    amount(node.allocatable_of(PODS)) as usize
}

/// The node may lose room that it did not use.
fn compare_room(comparison: &Comparison<'_>, pods_before: usize, out: &mut Assessment) {
    let room = room_for_pods(comparison.present.node);
    if room < pods_before {
        let detail = format!("room for {}, and it ran {pods_before}", text::count(room, "pod"));
        let repair = "check the kubelet's maxPods and podsPerCore";
        let loss = comparison.fall(PODS, &room.to_string(), &detail, repair);
        out.add(loss.brief(format!("allocatable pods is {room}, and it ran {pods_before}")));
    }
}

/// While a driver replaces its slices, old ones are listed too. So only a pool's newest count, and each device once.
fn count_devices(slices: &[ResourceSlice], driver: &str) -> usize {
    let own = || slices.iter().filter(|slice| slice.driver == driver);
    let mut devices = BTreeSet::new();
    for slice in own() {
        let pool = &slice.pool;
        if !own().any(|other| other.pool.name == pool.name && other.pool.generation > pool.generation) {
            devices.extend(slice.device_names().map(|device| format!("{}/{device}", pool.name)));
        }
    }
    devices.len()
}

/// Only their number counts, since a driver publishes them under new names.
fn compare_devices(comparison: &Comparison<'_>, driver: &str, before: usize, out: &mut Assessment) {
    let Some(served) = comparison.require(&comparison.present.survey.slices, driver, out) else {
        return;
    };
    let Some(slices) = served else {
        let step = format!("turn that API on, or add --accept-loss {}", text::shell_word(driver));
        let fault = Fault::new("devices are recorded, and the API server no longer serves ResourceSlices");
        return out.add(comparison.unseen(driver, &fault.next_step(step)));
    };
    let after = count_devices(slices, driver);
    if after < before {
        let detail = format!(
            "{} in its ResourceSlices, down from {before}",
            text::count(after, "device")
        );
        let repair = "check the driver's pod on this node, and the hardware";
        out.add(comparison.fall(driver, &after.to_string(), &detail, repair));
    }
}

fn compare_runtime_handlers(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    let present = &comparison.present.node.runtime_handlers;
    // A runtime that reports handlers at all reports the default one.
    if present.is_empty() && !baseline.runtime_handlers.is_empty() {
        let detail = "not compared, since this runtime or kubelet reports none, as containerd before 2.0 does";
        return out.add(Check::Loss.note("runtime handlers", detail));
    }
    for handler in baseline
        .runtime_handlers
        .iter()
        .filter(|handler| !present.contains(handler))
    {
        let name = format!("runtime-handler/{handler}");
        let detail = "the container runtime no longer has this handler";
        let loss = comparison.loss(&name, detail, "check the runtime's configuration");
        out.add(loss.brief(format!("{} is gone", text::quote(&name))));
    }
}
