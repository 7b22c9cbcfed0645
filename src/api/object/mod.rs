//! Slim API objects, which hold only what a check needs.
//!
//! k8s-openapi's own refuse timestamps that the API server accepts, and would keep every image name of 5,000 Nodes.

pub mod bounded;
mod container;
mod disruption_budget;
mod lease;
mod metadata;
pub mod node;
pub mod placement;
mod pod;
mod resource_slice;
mod service;
mod volume;
pub mod webhook;
mod workload;

pub use disruption_budget::DisruptionBudget;
pub use lease::Lease;
pub use metadata::{ALLOW_DOWNTIME, FIELD_MANAGER, HALTED, Metadata, PASSED, RECORD, SCALE_DOWN_GUARDS, SURGED};
pub use node::{Node, Taint};
pub use pod::{Owner, Pod, Surged, TEMPLATE_HASH};
pub use resource_slice::ResourceSlice;
pub use service::Service;
pub use volume::{Claim, Disk, Volume};
pub use workload::WorkloadSpec;

use crate::text;
use bounded::{Field, api_structs};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

pub const READY: &str = "Ready";

pub type Labels = BTreeMap<String, String>;

/// What is kept of one kind of API object.
pub trait Slim: Clone {
    type Spec: Field + Clone;
    type Status: Field + Clone;

    fn new(metadata: Metadata, spec: Self::Spec, status: Self::Status) -> Self;
}

/// A `T` as the API server sends it.
#[derive(Clone, Deserialize)]
#[serde(bound = "")]
pub struct Object<T: Slim> {
    /// Empty for the items of a list.
    #[serde(default)]
    pub kind: String,
    #[serde(deserialize_with = "metadata::named")]
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "Field::read")]
    spec: T::Spec,
    #[serde(default, deserialize_with = "Field::read")]
    status: T::Status,
}

impl<T: Slim> Object<T> {
    /// `served` is the `Date` of the reply that it came in.
    pub fn into_slim(mut self, served: Option<SystemTime>) -> T {
        self.metadata.served = served;
        T::new(self.metadata, self.spec, self.status)
    }
}

api_structs!(
    /// A part of which nothing is needed.
    pub struct Unused {}

    /// An entry of a list, of which only the name is needed.
    struct Named {
        name: String,
    }

    /// A condition of a Node or a Pod.
    pub struct Condition {
        #[serde(rename = "type")]
        pub kind: String,
        pub status: String,
        pub reason: String,
        pub message: String,
        pub last_heartbeat_time: String,
        pub last_transition_time: String,
    }
);

impl Condition {
    pub fn is(&self, kind: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// "Ready=False (KubeletNotReady)".
    pub fn in_brief(&self) -> String {
        let (kind, status) = (text::quote(self.name()), text::quote(self.status_name()));
        format!("{kind}={status}{}", text::explanation(&self.reason, ""))
    }

    pub fn name(&self) -> &str {
        if self.kind.is_empty() { "(no type)" } else { &self.kind }
    }

    pub fn status_name(&self) -> &str {
        if self.status.is_empty() {
            "(no status)"
        } else {
            &self.status
        }
    }

    pub fn age(&self, now: SystemTime) -> Option<Duration> {
        age(&self.last_transition_time, now)
    }

    /// " for 4m", or nothing if the time cannot be told.
    pub fn for_how_long(&self, now: SystemTime) -> String {
        let age = self.age(now).map(|age| format!(" for {}", text::span(age)));
        age.unwrap_or_default()
    }
}

pub fn timestamp(text: &str) -> Option<SystemTime> {
    humantime::parse_rfc3339(text).ok()
}

pub fn age(since: &str, now: SystemTime) -> Option<Duration> {
    now.duration_since(timestamp(since)?).ok()
}

/// " 4m ago", or nothing if the time cannot be told.
pub fn ago(time: &str, now: SystemTime) -> String {
    age(time, now)
        .map(|age| format!(" {} ago", text::span(age)))
        .unwrap_or_default()
}
