//! The record on the Node. Every later release has to read what this one writes.

use super::repeated_keys::is_json_with_unique_keys;
use super::stored_baseline::StoredBaseline;
use serde::{Deserialize, Serialize};

use serde_json::{Map, Value};

const VERSION: u64 = 2;

pub const SIZE_LIMIT: usize = 64 << 10;

/// The fields that have no default are required, so that a damaged record never reads as an empty one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: Version,
    /// Names the run of `pre-stop` that last acted. An earlier run knows by this that it has been overtaken.
    pub run: String,
    /// That run's `--owner`.
    #[serde(deserialize_with = "Option::deserialize")]
    pub owner: Option<String>,
    /// Since when the node holds a turn, in RFC 3339.
    #[serde(deserialize_with = "Option::deserialize")]
    pub turn: Option<String>,
    /// A list of the Nodes has shown that there is room for the turn. Until then, the node cannot have gone on it.
    pub turn_is_confirmed: bool,
    /// The turn was asked for after the halt that stands, so the node may be about to stop again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub turn_follows_halt: bool,
    /// A drain of ours cordoned the node. `NodeState` says whether the cordon that is there now is that one.
    pub cordon_is_ours: bool,
    /// `post-start` has lifted that cordon before its verdict, so any that is there now is somebody else's.
    pub cordon_is_lifted: bool,
    /// The drain evicted a DNS pod, which may be waiting to come back here.
    pub evicted_dns: bool,
    /// The halt is for replacements that failed on other nodes, which no `post-start` here could see.
    pub halted_by_drain: bool,
    #[serde(deserialize_with = "Option::deserialize")]
    pub baseline: Option<StoredBaseline>,
    /// The autoscalers' annotations that we set with our cordon, by their keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scale_down_guards: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked: Option<Parked>,
    /// It was parked until it took its turn, so the update that is under way is its fix.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_parked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving: Option<Leaving>,
    /// The nodes on which this node's drain has seen replacements fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<Suspect>,
    /// Fields of later releases.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Version(u64);

impl Default for Version {
    fn default() -> Self {
        Self(VERSION)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Suspect {
    pub node: String,
    /// Whose replacement failed there.
    pub workload: String,
    /// The time of that node's last pass then. A different one means that it has been updated again.
    pub last_pass: Option<String>,
}

impl Suspect {
    /// A record keeps so many.
    pub const MOST: usize = 4;

    /// The room that they take, with the longest names.
    pub(super) const ROOM: usize = Self::MOST * 750;
}

/// A person knows that the node is out, and that the others may go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parked {
    /// In RFC 3339.
    pub since: String,
    /// The record's `run` at that time.
    pub after_run: String,
}

/// The node has been told that it may go for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaving {
    /// In RFC 3339.
    pub since: String,
    /// The mark holds only for this boot, since a new machine can take the Node over.
    #[serde(rename = "bootID")]
    pub boot_id: String,
}

/// As releases up to 0.1.0 wrote it. Its baseline has a part of version 2's fields, with the same meanings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Version1 {
    #[serde(rename = "version")]
    _version: u64,
    #[serde(deserialize_with = "Option::deserialize")]
    turn: Option<String>,
    cordon_is_ours: bool,
    #[serde(deserialize_with = "Option::deserialize")]
    baseline: Option<StoredBaseline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged,
    Later(u64),
}

impl Record {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let Versioned { version } = serde_json::from_str(text).map_err(|_| Unreadable::Damaged)?;
        if version > VERSION {
            return Err(Unreadable::Later(version));
        }
        if text.len() > SIZE_LIMIT || !text.trim_start().starts_with('{') || !is_json_with_unique_keys(text) {
            return Err(Unreadable::Damaged);
        }
        let record = match version {
            VERSION => serde_json::from_str(text).ok(),
            1 => serde_json::from_str(text).ok().map(Self::from_version_1),
            _ => None,
        };
        record.ok_or(Unreadable::Damaged)
    }

    fn from_version_1(old: Version1) -> Self {
        Self {
            run: "version-1".into(),
            // That release took the baseline only once it had been granted its turn.
            turn_is_confirmed: old.turn.is_some() && old.baseline.is_some(),
            turn: old.turn,
            cordon_is_ours: old.cordon_is_ours,
            // It did not note what it evicted.
            evicted_dns: old.cordon_is_ours,
            baseline: old.baseline,
            ..Self::default()
        }
    }

    pub(super) fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether it says nothing but which run wrote it.
    pub(super) fn is_empty(&self) -> bool {
        self.turn.is_none()
            && !self.cordon_is_ours
            && !self.halted_by_drain
            && self.baseline.is_none()
            && self.parked.is_none()
            && self.leaving.is_none()
            && self.unknown.is_empty()
    }

    /// Whether it is parked, and no `pre-stop` has acted since.
    pub(super) fn is_left_as_parked(&self) -> bool {
        self.parked.as_ref().is_some_and(|parked| parked.after_run == self.run)
    }

    pub(super) fn claims_scale_down_guard(&self, key: &str) -> bool {
        self.scale_down_guards.iter().any(|claimed| claimed == key)
    }

    pub(super) fn drop_turn(&mut self) {
        (self.turn, self.turn_is_confirmed, self.turn_follows_halt) = (None, false, false);
    }

    pub(super) fn drop_cordon(&mut self) {
        (self.cordon_is_ours, self.cordon_is_lifted) = (false, false);
        self.scale_down_guards.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{damaged, fixture, seeded};
    use proptest::prelude::*;
    use serde_json::json;

    fn version_2() -> String {
        Record::parse(&fixture("records/version-1.json")).unwrap().text()
    }

    fn value(text: &str) -> Value {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn a_version_1_record_is_migrated_whole() {
        let (old, new) = (value(&fixture("records/version-1.json")), value(&version_2()));
        for field in ["turn", "cordonIsOurs", "baseline"] {
            assert_eq!(new[field], old[field], "{field}");
        }
        assert_eq!(
            (&new["version"], &new["turnIsConfirmed"], &new["evictedDns"]),
            (&json!(2), &json!(true), &json!(true))
        );
    }

    #[test]
    fn fields_of_a_later_release_are_kept() {
        let later = version_2().replacen('{', r#"{"later":{"a":[1,-2.5,null]},"#, 1);
        assert_eq!(value(&Record::parse(&later).unwrap().text()), value(&later));
    }

    #[test]
    fn a_record_that_lacks_a_part_repeats_a_key_or_is_too_long_is_damaged() {
        let padded = version_2() + &" ".repeat(SIZE_LIMIT);
        let repeated = version_2().replace(r#""cpu":"4""#, r#""cpu":"4","cpu":"1""#);
        let lacking = version_2().replace(r#""turn":"#, r#""tern":"#);
        for text in [
            "",
            "null",
            "{}",
            "[1]",
            r#"{"version":1}"#,
            r#"{"version":2}"#,
            &padded,
            &repeated,
            &lacking,
        ] {
            assert_eq!(Record::parse(text), Err(Unreadable::Damaged), "{text:.40}");
        }
        assert_eq!(Record::parse(r#"{"version":3,"other":[]}"#), Err(Unreadable::Later(3)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damage_never_makes_a_baseline_or_a_turn_vanish(
            bytes in prop_oneof![damaged(fixture("records/version-1.json").leak()), damaged(version_2().leak())],
        ) {
            if let Ok(record) = Record::parse(&String::from_utf8_lossy(&bytes)) {
                prop_assert!(record.baseline.is_some() && record.turn.is_some());
            }
        }
    }
}
