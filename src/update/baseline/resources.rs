//! What is allocatable of CPU, memory, ephemeral storage, huge pages and extended resources.

use super::recorded::{Comparison, Present, Recorded, counted};
use crate::api::object::node::{amount, is_extended};
use crate::engine::{Assessment, Check, Finding, State};
use crate::text;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A new kernel or kubelet keeps a little more or less of these for itself, so they may fall by a tenth.
const VARYING: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// Quantities, as they are spelt, by the resource's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources(BTreeMap<String, String>);

impl Recorded for Resources {
    fn take(&mut self, present: &Present<'_>) {
        for (name, quantity) in &present.node.allocatable {
            let is_recorded = is_extended(name) || name.starts_with("hugepages-") || VARYING.contains(&&**name);
            if is_recorded && amount(quantity) > self.0.get(name).map_or(0.0, |known| amount(known)) {
                self.0.insert(name.clone(), quantity.clone());
            }
        }
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for (name, before) in &self.0 {
            let after = comparison
                .present
                .node
                .allocatable
                .get(name)
                .map_or("0", String::as_str);
            if amount(after) >= amount(before) {
                continue;
            }
            let detail = format!("{} allocatable, down from {}", text::quote(after), text::quote(before));
            let varies = VARYING.contains(&&**name);
            if varies && amount(after) * 10.0 >= amount(before) * 9.0 {
                out.add(Finding::new(Check::Loss, name, State::Note, detail));
                continue;
            }
            let repair = if varies {
                "check the machine's size, and what the kubelet reserves"
            } else {
                "check its driver and device plugin, or the kernel's settings"
            };
            let loss = comparison.accepted.fall(Check::Loss, name, after, &detail, repair);
            out.add(loss.brief(format!("{} has {detail}", text::quote(name))));
        }
    }

    fn is_valid(&self) -> bool {
        self.0.values().all(|quantity| amount(quantity) > 0.0)
    }

    fn describe(&self) -> Option<String> {
        counted(self.0.len(), "resource")
    }
}
