//! The record on the Node. It is the only stored format, so every later release has to read what this one writes.

use super::Baseline;

use crate::api::Node;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

pub const SIZE_LIMIT: usize = 16 << 10;

/// Every field is required and no other is allowed, so that a damaged record never reads as an empty one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Record {
    version: u64,
    /// Since when the node holds a turn, in RFC 3339.
    #[serde(deserialize_with = "Option::deserialize")]
    pub turn: Option<String>,
    pub cordon_is_ours: bool,
    #[serde(deserialize_with = "Option::deserialize")]
    pub baseline: Option<Baseline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged,
    Later(u64),
}

/// The same as none at all.
impl Default for Record {
    fn default() -> Self {
        Self {
            version: VERSION,
            turn: None,
            cordon_is_ours: false,
            baseline: None,
        }
    }
}

impl Record {
    pub fn of(node: &Node) -> Result<Self, Unreadable> {
        node.record.as_deref().map_or(Ok(Self::default()), Self::parse)
    }

    fn parse(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        match serde_json::from_str::<Versioned>(text).map(|record| record.version) {
            Ok(VERSION) if text.len() <= SIZE_LIMIT && text.trim_start().starts_with('{') => {
                serde_json::from_str(text).map_err(|_| Unreadable::Damaged)
            }
            Ok(later) if later > VERSION => Err(Unreadable::Later(later)),
            _ => Err(Unreadable::Damaged),
        }
    }

    /// The annotation's value. `None` where there is nothing to keep.
    pub fn text(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| *self != Self::default())
    }

    pub fn empty_text() -> String {
        serde_json::to_string(&Self::default()).unwrap_or_default()
    }

    /// Its size once it also holds a turn, for which there must always be room.
    pub fn greatest_size(&self) -> usize {
        let fullest = Self {
            turn: Some("0000-00-00T00:00:00Z".into()),
            cordon_is_ours: false,
            ..self.clone()
        };
        fullest.text().map_or(0, |text| text.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{damaged, seeded};
    use proptest::prelude::*;

    fn version_1() -> String {
        std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/fixtures/records/version-1.json"
        ))
        .unwrap()
    }

    #[test]
    fn a_version_1_record_is_read_whole() {
        let written = Record::parse(&version_1()).unwrap().text().unwrap();
        let value = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(value(&written), value(&version_1()));
    }

    #[test]
    fn a_record_that_lacks_a_part_or_is_too_long_is_damaged() {
        let padded = version_1() + &" ".repeat(SIZE_LIMIT);
        for text in [
            "",
            "null",
            "{}",
            "[1]",
            r#"{"version":1}"#,
            r#"{"version":1,"cordonIsOurs":false}"#,
            &padded,
        ] {
            assert_eq!(Record::parse(text), Err(Unreadable::Damaged), "{text:.40}");
        }
        assert_eq!(Record::parse(r#"{"version":2,"other":[]}"#), Err(Unreadable::Later(2)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damage_never_makes_a_baseline_vanish(bytes in damaged(version_1().leak())) {
            let record = Record::parse(&String::from_utf8_lossy(&bytes));
            prop_assert!(record.map_or(true, |record| record.baseline.is_some()));
        }
    }
}
