//! The keys of the taints that keep pods off the node. The loss is to have a new one, and one that is gone is a note.

use super::recorded::{Comparison, Names, Present, Recorded};
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::taints;
use crate::text;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Taints(Names);

impl Recorded for Taints {
    fn take(&mut self, present: &Present<'_>) {
        let taints = present.node.taints.iter().filter(|taint| taint.keeps_pods_off());
        self.0.extend(taints.map(|taint| taint.key.clone()));
    }

    /// A taint that has come since the first `pre-stop` may be the update's doing.
    fn add_gains(&mut self, _: &Present<'_>) {}

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for key in &self.0 {
            if !comparison.present.node.taints.iter().any(|taint| taint.key == *key) {
                let detail = "this taint is gone, so pods that it kept off can come";
                out.add(Finding::new(Check::Loss, key, State::Note, detail));
            }
        }
        let present = comparison
            .present
            .node
            .taints
            .iter()
            .filter(|taint| taint.keeps_pods_off());
        for taint in present.filter(|taint| !self.0.contains(&taint.key)) {
            // One that the health rules block on or ignore has been judged.
            if taints::judge(comparison.rules, taint).is_some_and(|finding| !finding.blocks()) {
                let key = text::quote(&taint.key);
                out.findings
                    .retain(|finding| finding.check != Check::Taint || finding.subject != key);
                let detail = format!("a new taint ({})", text::quote(&taint.effect));
                out.add(
                    comparison
                        .loss(&taint.key, &detail, "find out what set it")
                        .brief(format!("newly tainted {key}")),
                );
            }
        }
    }
}
