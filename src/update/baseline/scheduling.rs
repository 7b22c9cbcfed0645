//! What decides which pods and traffic come to the node: its labels, addresses, taints and cordon.

use super::{Baseline, Comparison, Names, NodeSnapshot};
use crate::engine::{Assessment, Check};
use crate::health::{cordon, taints};
use crate::text;
use crate::update::workloads::Workload;

pub fn take(baseline: &mut Baseline, present: &NodeSnapshot<'_>) {
    // Many labels change by themselves, as a new kernel's version does, so only those that are in use are kept.
    let workloads = present
        .all_pods()
        .iter()
        .filter(|pod| pod.is_live() && Workload::of(pod).is_some());
    for key in workloads.flat_map(|pod| pod.placement.label_keys()) {
        if let Some(value) = present.node.labels.get(key) {
            baseline.labels.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
    for (kind, addresses) in present.node.addresses_by_type() {
        baseline.addresses.entry(kind).or_insert(addresses);
    }
}

pub fn compare(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    compare_labels(baseline, comparison, out);
    compare_addresses(baseline, comparison, out);
    compare_taints(baseline, comparison, out);
    let node = comparison.present.node;
    if let Some(note) = cordon::note_if_allowed(comparison.rules, node) {
        out.add(if comparison.expect_uncordon && !baseline.cordoned {
            cordon::failure(&node.name).brief("still cordoned, which it was not before")
        } else {
            note
        });
    }
}

fn compare_labels(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    for (key, before) in &baseline.labels {
        let change = match comparison.present.node.labels.get(key) {
            Some(after) if after == before => continue,
            Some(after) => format!("has changed to \"{}\"", text::quote(after)),
            None => "is gone".into(),
        };
        let label = text::quote(&format!("{key}={before}"));
        let detail = format!("the label {label}, which a workload here selected, {change}");
        let loss = comparison.loss(
            key,
            &detail,
            "check the kubelet's --node-labels, or whatever else set it",
        );
        out.add(loss.brief(format!("the label {label} {change}")));
    }
}

/// Their types have to stay, and their values may change.
fn compare_addresses(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    let listed = |values: &Names| text::quote(&text::some_of(&Vec::from_iter(values), ", "));
    let present = comparison.present.node.addresses_by_type();
    for (kind, before) in &baseline.addresses {
        match present.get(kind) {
            Some(after) if after == before => {}
            Some(after) => {
                let detail = format!("changed from {} to {}", listed(before), listed(after));
                out.add(Check::Loss.note(kind, detail));
            }
            None => {
                let detail = format!("no address of this type; it was {}", listed(before));
                let loss = comparison.loss(kind, &detail, "check the kubelet's --node-ip and the cloud controller");
                out.add(loss.brief(format!("its {} address is gone", text::quote(kind))));
            }
        }
    }
}

/// The loss is to have a new one. Those that the health rules block on or ignore have been judged by them.
fn compare_taints(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    let present = &comparison.present.node.taints;
    for key in baseline
        .taints
        .iter()
        .filter(|key| !present.iter().any(|taint| taint.key == **key))
    {
        let detail = "this taint is gone, so pods that it kept off can come";
        out.add(Check::Loss.note(key, detail));
    }
    for taint in present {
        match taints::note_if_allowed(comparison.rules, taint) {
            Some(note) if baseline.taints.contains(&taint.key) => out.add(note),
            Some(_) => {
                let detail = format!("a new taint ({})", text::quote(&taint.effect));
                let loss = comparison.loss(&taint.key, &detail, "find out what set it");
                out.add(loss.brief(format!("newly tainted {}", text::quote(&taint.key))));
            }
            None => {}
        }
    }
}
