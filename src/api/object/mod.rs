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
pub use metadata::{ALLOW_DOWNTIME, HALTED, Metadata, PASSED, RECORD, SCALE_DOWN_GUARDS, SURGED};
pub use node::{Node, Taint};
pub use pod::{Owner, Pod, Surged, TEMPLATE_HASH};
pub use resource_slice::ResourceSlice;
pub use service::Service;
pub use volume::{Claim, Disk, Volume};
pub use workload::WorkloadSpec;

use crate::text;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, SystemTime};

pub const READY: &str = "Ready";

pub type Labels = BTreeMap<String, String>;

/// What is kept of one kind of API object.
pub trait Slim: Clone + Debug {
    type Inherits: Resource<DynamicType = ()>;
    type Spec: Clone + Debug + Default + DeserializeOwned;
    type Status: Clone + Debug + Default + DeserializeOwned;

    fn new(metadata: ObjectMeta, spec: Self::Spec, status: Self::Status) -> Self;

    /// Takes in the `Date` of the reply that it came in.
    fn served_at(self, _date: Option<SystemTime>) -> Self {
        self
    }
}

/// The form in which `kube::Api` reads a `T`.
#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "")]
pub struct Object<T: Slim> {
    /// Empty for the items of a list.
    #[serde(default)]
    pub kind: String,
    #[serde(deserialize_with = "metadata::named")]
    metadata: ObjectMeta,
    #[serde(default, deserialize_with = "bounded::or_default")]
    spec: T::Spec,
    #[serde(default, deserialize_with = "bounded::or_default")]
    status: T::Status,
}

impl<T: Slim> Object<T> {
    pub fn into_slim(self) -> T {
        T::new(self.metadata, self.spec, self.status)
    }
}

impl<T: Slim> Resource for Object<T> {
    type DynamicType = ();
    type Scope = <T::Inherits as Resource>::Scope;

    fn kind(dynamic: &()) -> Cow<'_, str> {
        T::Inherits::kind(dynamic)
    }

    fn group(dynamic: &()) -> Cow<'_, str> {
        T::Inherits::group(dynamic)
    }

    fn version(dynamic: &()) -> Cow<'_, str> {
        T::Inherits::version(dynamic)
    }

    fn plural(dynamic: &()) -> Cow<'_, str> {
        T::Inherits::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// A spec or status of which nothing is needed.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unused {}

/// An entry of a list, of which only the name is needed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Named {
    #[serde(deserialize_with = "bounded::text")]
    name: String,
}

/// A condition of a Node or a Pod.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type", deserialize_with = "bounded::text")]
    pub kind: String,
    #[serde(deserialize_with = "bounded::text")]
    pub status: String,
    #[serde(deserialize_with = "bounded::text")]
    pub reason: String,
    #[serde(deserialize_with = "bounded::text")]
    pub message: String,
    #[serde(deserialize_with = "bounded::text")]
    pub last_heartbeat_time: String,
    #[serde(deserialize_with = "bounded::text")]
    pub last_transition_time: String,
}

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
