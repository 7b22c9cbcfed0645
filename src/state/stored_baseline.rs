//! The baseline, as far as the life cycle is concerned with it.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// What the node had before its update, as JSON. The life cycle only keeps it; `update/baseline` reads and compares it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredBaseline(Box<RawValue>);

impl StoredBaseline {
    pub fn new(baseline: &impl Serialize) -> Option<Self> {
        serde_json::value::to_raw_value(baseline).ok().map(Self)
    }

    /// When it was taken, in RFC 3339.
    pub fn taken(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Dated {
            taken: String,
        }
        serde_json::from_str(self.json()).ok().map(|Dated { taken }| taken)
    }

    pub fn json(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for StoredBaseline {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}
