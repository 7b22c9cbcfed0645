//! Whether the node was cordoned, for `--expect-uncordon`.

use super::recorded::{Comparison, Present, Recorded};
use crate::engine::{Assessment, Check};
use crate::health::cordon;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cordoned(bool);

impl Recorded for Cordoned {
    fn take(&mut self, present: &Present<'_>) {
        self.0 = present.node.is_cordoned;
    }

    fn add_gains(&mut self, _: &Present<'_>) {}

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let node = comparison.present.node;
        if comparison.expect_uncordon && node.is_cordoned && !self.0 && !comparison.rules.require_schedulable {
            out.findings.retain(|finding| finding.check != Check::Cordon);
            out.add(cordon::failure(&node.name).brief("still cordoned, which it was not before"));
        }
    }
}
