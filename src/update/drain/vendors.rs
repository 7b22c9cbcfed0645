//! The pods of other projects that a drain has to know by name.

use crate::api::{Owner, Pod};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Nature {
    /// It is never restarted, but never finishes either, so it is no Job.
    NeverFinishes,
    /// It belongs to its node, as a DaemonSet's pod does.
    BelongsToItsNode,
    /// It attaches and detaches volumes.
    CsiController,
}

enum Sign {
    /// Its controller is of this API group.
    OwnerGroup(&'static str),
    LabelKey(&'static str),
    Label(&'static str, &'static str),
    ContainerNameEnding(&'static str),
}

const TABLE: [(Sign, Nature); 8] = [
    (Sign::OwnerGroup("longhorn.io"), Nature::NeverFinishes),
    (
        Sign::Label("longhorn.io/component", "instance-manager"),
        Nature::NeverFinishes,
    ),
    (
        Sign::Label("longhorn.io/component", "share-manager"),
        Nature::NeverFinishes,
    ),
    (Sign::OwnerGroup("kubevirt.io"), Nature::NeverFinishes),
    (Sign::Label("kubevirt.io", "virt-launcher"), Nature::NeverFinishes),
    // system-upgrade-controller's Job, which may be what runs the update.
    (Sign::LabelKey("upgrade.cattle.io/controller"), Nature::BelongsToItsNode),
    (Sign::ContainerNameEnding("attacher"), Nature::CsiController),
    (Sign::ContainerNameEnding("csi-provisioner"), Nature::CsiController),
];

fn is(pod: &Pod, wanted: Nature) -> bool {
    let shows = |sign: &Sign| match (sign, &pod.owner) {
        (Sign::OwnerGroup(group), Owner::Controller(owner)) => owner.api_version.split('/').next() == Some(group),
        (Sign::OwnerGroup(_), _) => false,
        (Sign::LabelKey(key), _) => pod.labels.contains_key(*key),
        (Sign::Label(key, value), _) => pod.has_label(key, value),
        (Sign::ContainerNameEnding(ending), _) => pod.container_names.iter().any(|name| name.ends_with(ending)),
    };
    TABLE.iter().any(|(sign, nature)| *nature == wanted && shows(sign))
}

/// Whether it runs to completion.
pub fn is_job(pod: &Pod) -> bool {
    pod.runs_to_completion && !is(pod, Nature::NeverFinishes)
}

pub fn belongs_to_its_node(pod: &Pod) -> bool {
    pod.belongs_to_its_node || is(pod, Nature::BelongsToItsNode)
}

pub fn is_csi_controller(pod: &Pod) -> bool {
    is(pod, Nature::CsiController)
}
