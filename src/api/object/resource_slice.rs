//! A ResourceSlice. These fields are the same in every version of its API.

use super::{Metadata, Named, Slim, Unused, api_structs};

api_structs!(
    pub struct ResourceSlice {
        pub driver: String,
        pub pool: Pool,
        devices: Vec<Named>,
    }

    pub struct Pool {
        pub name: String,
        pub generation: i64,
    }
);

impl ResourceSlice {
    /// Each is unique within its pool.
    pub fn device_names(&self) -> impl Iterator<Item = &str> {
        self.devices.iter().map(|device| &*device.name)
    }
}

impl Slim for ResourceSlice {
    type Spec = Self;
    type Status = Unused;

    fn new(_: Metadata, spec: Self, _: Unused) -> Self {
        spec
    }
}
