//! The way from a pod to the name under which its volume is attached to the Node.

use super::{Slim, Unused, bounded};
use k8s_openapi::api::core::v1 as core;
use kube::api::ObjectMeta;
use serde::Deserialize;

/// An entry of a pod's `volumes`, or the spec of a PersistentVolume: they name their sources alike.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSource {
    #[serde(deserialize_with = "bounded::text")]
    name: String,
    persistent_volume_claim: Option<ClaimName>,
    ephemeral: Option<Unused>,
    empty_dir: Option<EmptyDir>,
    csi: Option<Csi>,
    /// Any of the older kinds that are attached.
    #[serde(
        alias = "fc",
        alias = "rbd",
        alias = "cinder",
        alias = "azureDisk",
        alias = "awsElasticBlockStore"
    )]
    #[serde(
        alias = "gcePersistentDisk",
        alias = "vsphereVolume",
        alias = "portworxVolume",
        alias = "flexVolume"
    )]
    iscsi: Option<Unused>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimName {
    #[serde(deserialize_with = "bounded::text")]
    claim_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Csi {
    #[serde(deserialize_with = "bounded::text")]
    driver: String,
    #[serde(deserialize_with = "bounded::text")]
    volume_handle: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct EmptyDir {
    #[serde(deserialize_with = "bounded::text")]
    medium: String,
}

impl VolumeSource {
    /// Its name, if it is an `emptyDir` on disk. One in memory would not outlast a reboot anyway.
    pub(super) fn empty_dir_on_disk(&self) -> Option<&str> {
        self.empty_dir
            .as_ref()
            .filter(|dir| dir.medium.is_empty())
            .map(|_| &*self.name)
    }

    pub(super) fn is_inline_disk(&self) -> bool {
        self.iscsi.is_some()
    }

    pub(super) fn claim(self, pod: &str) -> Option<String> {
        let generated = self.ephemeral.map(|_| format!("{pod}-{}", self.name));
        self.persistent_volume_claim.map(|claim| claim.claim_name).or(generated)
    }
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// Empty while it is not bound.
    #[serde(rename = "volumeName", deserialize_with = "bounded::text")]
    pub volume: String,
}

impl Slim for Claim {
    type Inherits = core::PersistentVolumeClaim;
    type Spec = Self;
    type Status = Unused;

    fn new(_: ObjectMeta, spec: Self, _: Unused) -> Self {
        spec
    }
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disk {
    /// As it stands in the Node's `volumesAttached`.
    Named(String),
    /// It may be attached, under a name that we cannot tell.
    Nameless,
    NeverAttached,
}

impl Slim for Disk {
    type Inherits = core::PersistentVolume;
    type Spec = VolumeSource;
    type Status = Unused;

    fn new(_: ObjectMeta, spec: VolumeSource, _: Unused) -> Self {
        match &spec.csi {
            Some(csi) => Self::Named(format!("kubernetes.io/csi/{}^{}", csi.driver, csi.volume_handle)),
            None if spec.is_inline_disk() => Self::Nameless,
            None => Self::NeverAttached,
        }
    }
}
