//! The annotation that a `post-start` which passes leaves on the Node. It is a stored format, as the record is.

use crate::api::{Node, PASSED, timestamp};
use crate::engine::{Check, Finding};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

const VERSION: u64 = 1;

const SIZE_LIMIT: usize = 8 << 10;

/// For this long after its pass, what goes wrong on a node is put down to its update.
pub const RECENT: Duration = Duration::from_secs(3600);

/// A later release may add fields without changing the version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastPass {
    version: u64,
    /// In RFC 3339.
    pub time: String,
    /// Those that had a Ready pod on the node, as `namespace/name`.
    pub daemon_sets: BTreeSet<String>,
    /// The allocatable quantities of device plugins' resources, as they are spelt.
    pub resources: BTreeMap<String, String>,
    /// How many devices each driver had in its ResourceSlices.
    pub devices: BTreeMap<String, usize>,
}

impl LastPass {
    /// What does not fit the limit is left out.
    pub fn new(
        time: String,
        daemon_sets: BTreeSet<String>,
        resources: BTreeMap<String, String>,
        devices: BTreeMap<String, usize>,
    ) -> Self {
        let mut pass = Self {
            version: VERSION,
            time,
            daemon_sets,
            resources,
            devices,
        };
        while pass.text().len() > SIZE_LIMIT {
            if pass.daemon_sets.pop_last().is_none() && pass.resources.pop_last().is_none() {
                pass.devices.pop_last();
            }
        }
        pass
    }

    /// `None` if it has none that can be read.
    pub fn of(node: &Node) -> Option<Self> {
        let text = node.last_pass.as_ref().filter(|text| text.len() <= SIZE_LIMIT)?;
        let pass: Self = serde_json::from_str(text).ok()?;
        (pass.version == VERSION && timestamp(&pass.time).is_some()).then_some(pass)
    }

    /// Far cheaper than the whole, which matters in a list of thousands of Nodes.
    pub fn time_of(node: &Node) -> Option<SystemTime> {
        #[derive(Deserialize)]
        struct Dated<'a> {
            time: &'a str,
        }
        timestamp(serde_json::from_str::<Dated<'_>>(node.last_pass.as_ref()?).ok()?.time)
    }

    pub fn note_if_damaged(node: &Node) -> Option<Finding> {
        let detail = "it cannot be read, so the node is not held to it; the next pass replaces it";
        (node.last_pass.is_some() && Self::of(node).is_none()).then(|| Check::Record.note(PASSED, detail))
    }

    pub fn was_recent_at(&self, time: SystemTime) -> bool {
        timestamp(&self.time).is_some_and(|passed| time <= passed + RECENT)
    }

    pub(super) fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{fixture, healthy};

    fn read(text: &str) -> Option<LastPass> {
        LastPass::of(&Node {
            last_pass: Some(text.into()),
            ..healthy("n")
        })
    }

    #[test]
    fn version_1_is_read_whole_and_a_damaged_or_later_one_is_not() {
        let stored = fixture("records/last-pass-1.json");
        assert_eq!(read(&stored).unwrap().text(), stored.trim());
        let padded = stored.clone() + &" ".repeat(SIZE_LIMIT);
        for text in [
            "",
            "{}",
            &stored.replace(":1,", ":2,"),
            &stored.replace("2027", "soon"),
            &padded,
        ] {
            assert_eq!(read(text), None, "{text:.40}");
        }
    }

    #[test]
    fn a_node_with_very_many_daemon_sets_keeps_its_devices() {
        let daemon_sets = (0..1000).map(|number| format!("monitoring/agent-{number}")).collect();
        let pass = LastPass::new(
            "2027-01-01T00:00:00Z".into(),
            daemon_sets,
            [("a.test/gpu".into(), "8".into())].into(),
            [].into(),
        );
        assert_eq!(read(&pass.text()).unwrap().resources.len(), 1);
    }
}
