//! The node's addresses. Their types have to stay, and their values may change.

use super::recorded::{Comparison, Names, Present, Recorded};
use crate::engine::{Assessment, Check, Finding, State};
use crate::text;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Addresses(BTreeMap<String, Names>);

impl Recorded for Addresses {
    fn take(&mut self, present: &Present<'_>) {
        for (kind, addresses) in present.node.addresses_by_type() {
            self.0.entry(kind).or_insert(addresses);
        }
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let listed = |values: &Names| text::quote(&text::some_of(&Vec::from_iter(values), ", "));
        let present = comparison.present.node.addresses_by_type();
        for (kind, before) in &self.0 {
            match present.get(kind) {
                Some(after) if after == before => {}
                Some(after) => {
                    let detail = format!("changed from {} to {}", listed(before), listed(after));
                    out.add(Finding::new(Check::Loss, kind, State::Note, detail));
                }
                None => {
                    let detail = format!("no address of this type; it was {}", listed(before));
                    let loss = comparison.loss(kind, &detail, "check the kubelet's --node-ip and the cloud controller");
                    out.add(loss.brief(format!("its {} address is gone", text::quote(kind))));
                }
            }
        }
    }
}
