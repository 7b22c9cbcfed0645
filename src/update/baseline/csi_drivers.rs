//! The drivers in the node's CSINode.

use super::recorded::{Comparison, Names, Present, Recorded, counted};
use crate::engine::{Assessment, Check};
use crate::text;
use crate::update::survey::Needs;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CsiDrivers(Names);

impl Recorded for CsiDrivers {
    fn take(&mut self, present: &Present<'_>) {
        self.0
            .extend(present.survey.drivers.seen().into_iter().flatten().cloned());
    }

    fn report_left_out(&self, present: &Present<'_>, out: &mut Assessment) {
        present.survey.drivers.value_or_report(Check::Record, "CSINode", out);
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for driver in &self.0 {
            let present = comparison.require(&comparison.present.survey.drivers, driver, out);
            if present.is_some_and(|present| !present.contains(driver)) {
                let loss = comparison.loss(
                    driver,
                    "this CSI driver is no longer registered",
                    "check its pod on this node",
                );
                out.add(loss.brief(format!("CSI driver {} is gone", text::quote(driver))));
            }
        }
    }

    fn needs(&self, needs: &mut Needs) {
        needs.drivers |= !self.0.is_empty();
    }

    fn describe(&self) -> Option<String> {
        counted(self.0.len(), "CSI driver")
    }
}
