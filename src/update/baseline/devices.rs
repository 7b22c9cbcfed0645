//! The devices in the node's ResourceSlices. Only their number counts, since a driver publishes them under new names.

use super::recorded::{Comparison, Present, Recorded, counted};
use crate::api::object::ResourceSlice;
use crate::engine::{Assessment, Check};
use crate::fault::Fault;
use crate::text;
use crate::update::survey::Needs;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How many each driver has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Devices(BTreeMap<String, usize>);

/// While a driver replaces its slices, old ones are listed too. Only a pool's newest count, and each device once.
fn count(slices: &[ResourceSlice], driver: &str) -> usize {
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

impl Recorded for Devices {
    fn take(&mut self, present: &Present<'_>) {
        let Some(Some(slices)) = present.survey.slices.seen() else {
            return;
        };
        for driver in BTreeSet::from_iter(slices.iter().map(|slice| &slice.driver)) {
            let devices = count(slices, driver);
            if devices > self.0.get(driver).copied().unwrap_or(0) {
                self.0.insert(driver.clone(), devices);
            }
        }
    }

    fn report_left_out(&self, present: &Present<'_>, out: &mut Assessment) {
        let slices = &present.survey.slices;
        slices.value_or_report(Check::Record, "ResourceSlices", out);
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        for (driver, &before) in &self.0 {
            let Some(served) = comparison.require(&comparison.present.survey.slices, driver, out) else {
                continue;
            };
            let Some(slices) = served else {
                let step = format!("turn that API on, or add --accept-loss {}", text::shell_word(driver));
                let fault = Fault::new("devices are recorded, and the API server no longer serves ResourceSlices");
                out.add(comparison.unseen(driver, &fault.next_step(step)));
                continue;
            };
            let after = count(slices, driver);
            if after < before {
                let detail = format!(
                    "{} in its ResourceSlices, down from {before}",
                    text::count(after, "device")
                );
                let repair = "check the driver's pod on this node, and the hardware";
                let loss = comparison
                    .accepted
                    .fall(Check::Loss, driver, &after.to_string(), &detail, repair);
                out.add(loss.brief(format!("{} has {detail}", text::quote(driver))));
            }
        }
    }

    fn needs(&self, needs: &mut Needs) {
        needs.slices |= !self.0.is_empty();
    }

    fn is_valid(&self) -> bool {
        self.0.values().all(|count| *count > 0)
    }

    fn describe(&self) -> Option<String> {
        counted(self.0.values().copied().fold(0, usize::saturating_add), "device")
    }
}
