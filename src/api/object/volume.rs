//! The way from a pod to its volumes: where they can be, and under which names they are attached to the Node.

use super::placement::{NodeAffinity, NodeSelector};

use super::{Metadata, Slim, Unused, api_structs};

api_structs!(
    /// An entry of a pod's `volumes`, or the spec of a PersistentVolume: they name their sources alike.
    pub struct VolumeSource {
        name: String,
        persistent_volume_claim: Option<ClaimName>,
        ephemeral: Option<Unused>,
        empty_dir: Option<EmptyDirSource>,
        csi: Option<Csi>,
        node_affinity: NodeAffinity,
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
        #[serde(alias = "cephfs", alias = "glusterfs", alias = "azureFile")]
        nfs: Option<Share>,
    }

    struct Share {
        read_only: bool,
    }

    struct ClaimName {
        claim_name: String,
        read_only: bool,
    }

    struct Csi {
        driver: String,
        volume_handle: String,
        read_only: bool,
    }

    struct EmptyDirSource {
        medium: String,
    }
);

impl VolumeSource {
    /// Its name, if it is an `emptyDir` on disk. One in memory would not outlast a reboot anyway.
    pub(super) fn empty_dir_on_disk(&self) -> Option<&str> {
        self.empty_dir
            .as_ref()
            .filter(|dir| dir.medium.is_empty())
            .map(|_| &*self.name)
    }

    /// Its name, if it is a claim that is deleted with its pod.
    pub(super) fn ephemeral_claim(&self) -> Option<&str> {
        self.ephemeral.as_ref().map(|_| &*self.name)
    }

    /// Whether a second pod, on another node, could write to the same data.
    pub(super) fn is_shared_and_writable(&self) -> bool {
        self.persistent_volume_claim
            .as_ref()
            .is_some_and(|claim| !claim.read_only)
            || self.nfs.as_ref().is_some_and(|share| !share.read_only)
            || self.csi.as_ref().is_some_and(|csi| !csi.read_only)
            || self.is_inline_disk()
    }

    pub(super) fn is_inline_disk(&self) -> bool {
        self.iscsi.is_some()
    }

    pub(super) fn claim(&self, pod: &str) -> Option<String> {
        match &self.persistent_volume_claim {
            Some(claim) => Some(claim.claim_name.clone()),
            None => self.ephemeral_claim().map(|name| format!("{pod}-{name}")),
        }
    }
}

api_structs!(
    /// A PersistentVolumeClaim.
    pub struct Claim {
        /// Empty while it is not bound.
        pub volume_name: String,
        pub access_modes: Vec<String>,
    }
);

impl Slim for Claim {
    type Spec = Self;
    type Status = Unused;

    fn new(_: Metadata, spec: Self, _: Unused) -> Self {
        spec
    }
}

/// A PersistentVolume. The default stands for one that is unknown.
#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub disk: Disk,
    pub nodes: NodeSelector,
    /// Its claim lets only one node mount it at a time.
    pub is_for_one_node: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Disk {
    /// As it stands in the Node's `volumesAttached`.
    Named(String),
    /// It may be attached, under a name that we cannot tell.
    #[default]
    Nameless,
    NeverAttached,
}

impl Slim for Volume {
    type Spec = VolumeSource;
    type Status = Unused;

    fn new(_: Metadata, spec: VolumeSource, _: Unused) -> Self {
        Self {
            disk: match &spec.csi {
                Some(csi) => Disk::Named(format!("kubernetes.io/csi/{}^{}", csi.driver, csi.volume_handle)),
                None if spec.is_inline_disk() => Disk::Nameless,
                None => Disk::NeverAttached,
            },
            nodes: spec.node_affinity.required,
            is_for_one_node: false,
        }
    }
}
