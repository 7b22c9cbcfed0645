//! A ResourceSlice. These fields are the same in every version of its API.

use super::{Named, Slim, Unused, bounded};
use kube::api::ObjectMeta;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ResourceSlice {
    #[serde(deserialize_with = "bounded::text")]
    pub driver: String,
    pub pool: Pool,
    #[serde(deserialize_with = "bounded::list")]
    devices: Vec<Named>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pool {
    #[serde(deserialize_with = "bounded::text")]
    pub name: String,
    pub generation: i64,
}

impl ResourceSlice {
    /// Each is unique within its pool.
    pub fn device_names(&self) -> impl Iterator<Item = &str> {
        self.devices.iter().map(|device| &*device.name)
    }
}

impl Slim for ResourceSlice {
    type Inherits = k8s_openapi::api::resource::v1::ResourceSlice;
    type Spec = Self;
    type Status = Unused;

    fn new(_: ObjectMeta, spec: Self, _: Unused) -> Self {
        spec
    }
}
