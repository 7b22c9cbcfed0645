//! The node's labels that its workloads select. Many others change by themselves, as a new kernel's version does.

use super::recorded::{Comparison, Present, Recorded, counted};
use crate::api::Pod;
use crate::engine::Assessment;
use crate::text;
use crate::update::workloads::Workload;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels(BTreeMap<String, String>);

impl Recorded for Labels {
    fn take(&mut self, present: &Present<'_>) {
        let is_workload = |pod: &&Pod| pod.is_live() && Workload::of(pod).is_some();
        let workloads = present.all_pods().iter().filter(is_workload);
        for key in workloads.flat_map(|pod| &pod.selected_labels) {
            if let Some(value) = present.node.labels.get(key) {
                self.0.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for (key, before) in &self.0 {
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

    fn is_valid(&self) -> bool {
        !self.0.contains_key("")
    }

    fn describe(&self) -> Option<String> {
        counted(self.0.len(), "label")
    }
}
