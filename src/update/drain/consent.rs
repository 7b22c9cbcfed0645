//! Which pods a drain evicts. It destroys nothing unless it was told to.

use super::options::Drain;
use super::vendors::is_job;
use crate::api::{Owner, Pod};
use crate::health::readiness::LONGEST_START;
use std::path::{Component, Path};

/// What is mounted at or below these is scratch by convention.
const SCRATCH: [&str; 4] = ["/tmp", "/run", "/var/run", "/var/cache"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Treatment {
    Stays,
    /// It is at work, and is left to finish.
    Awaited,
    /// An eviction would lose the pod itself, or the data in these volumes.
    NeedsConsent {
        loses_pod: bool,
        volumes: Vec<String>,
    },
    /// It is the last pod behind this Service of a webhook on Nodes, and without it no cordon could be lifted.
    GuardsNodes(String),
    /// It is stuck terminating on a node that awaits its fix, and may be able to end only with that.
    CannotEnd,
    Leaves,
}

/// The pod's `emptyDir` volumes that may hold data which its owner has not given up.
pub fn empty_dirs_at_risk<'a>(options: &Drain, pod: &'a Pod) -> impl Iterator<Item = &'a String> {
    let is_scratch = |path: &String| {
        let path = Path::new(path);
        SCRATCH.iter().any(|scratch| path.starts_with(scratch))
            && !path.components().any(|it| it == Component::ParentDir)
    };
    let is_given_up = options.delete_emptydir_data || pod.is_safe_to_evict;
    let at_risk = pod
        .empty_dirs
        .iter()
        .filter(move |dir| !is_given_up && !dir.paths.iter().all(is_scratch));
    at_risk.map(|dir| &dir.name)
}

/// A Job that cannot run is doing no work. One that is only starting may be about to.
pub fn is_stuck_job(pod: &Pod) -> bool {
    let is_lasting = |reason: &str| {
        reason.ends_with("BackOff")
            || reason.contains("Config")
            || reason.contains("Invalid")
            || reason.contains("Never")
    };
    is_job(pod) && pod.error().is_some_and(|cause| is_lasting(&cause.reason)) && pod.starts().next().is_none()
}

/// A bad node may be unable to start or to end a pod until it has its fix, so that fix waits for neither.
pub fn before_a_fix(pod: &Pod, usual: Treatment) -> Treatment {
    let is_overdue = || pod.served.and_then(|now| pod.ready.age(now)) >= Some(LONGEST_START);
    match usual {
        Treatment::Leaves if pod.is_stuck_terminating() => Treatment::CannotEnd,
        Treatment::Awaited if is_job(pod) && pod.has_never_run() && is_overdue() => Treatment::Leaves,
        usual => usual,
    }
}

/// `without_data` has the volumes, by their pods' uids and their names, that were seen to hold none.
pub fn treatment(options: &Drain, pod: &Pod, without_data: &[(String, String)]) -> Treatment {
    let is_at_work = pod.is_not_to_be_disrupted || (is_job(pod) && !pod.is_safe_to_evict);
    let has_data = |name: &&String| {
        !without_data
            .iter()
            .any(|(uid, empty)| *uid == pod.uid && empty == *name)
    };
    let ephemeral = pod
        .ephemeral_volumes
        .iter()
        .filter(|_| !options.delete_emptydir_data && !pod.is_safe_to_evict);
    let volumes: Vec<String> = empty_dirs_at_risk(options, pod)
        .filter(has_data)
        .chain(ephemeral)
        .cloned()
        .collect();
    let loses_pod = pod.owner == Owner::Nobody && !is_job(pod) && !options.evict_unmanaged;
    if !options.takes(pod) {
        Treatment::Stays
    } else if pod.is_terminating {
        Treatment::Leaves
    } else if is_at_work && !options.evict_jobs && !is_stuck_job(pod) {
        Treatment::Awaited
    } else if loses_pod || !volumes.is_empty() {
        Treatment::NeedsConsent { loses_pod, volumes }
    } else {
        Treatment::Leaves
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::object::Object;
    use crate::testing::options;
    use serde_json::{Value, json};

    fn treatment_of(spec: Value, status: Value, flags: &str) -> Treatment {
        let owner = json!({"apiVersion": "v1", "kind": "Any", "name": "any", "uid": "any", "controller": true});
        let pod =
            json!({"metadata": {"name": "p", "uid": "u", "ownerReferences": [owner]}, "spec": spec, "status": status});
        let pod = serde_json::from_value::<Object<Pod>>(pod).unwrap().into_slim(None);
        treatment(
            &options(&format!("--drain {flags}")),
            &pod,
            &[("u".into(), "seen-empty".into())],
        )
    }

    #[test]
    fn an_empty_dir_goes_if_all_its_mounts_are_scratch_or_it_is_seen_to_be_empty() {
        for (name, paths, flags, leaves) in [
            ("a", "/tmp /run/app /var/run/ /var/cache/nginx/", "", true),
            ("a", "", "", true),
            ("a", "/tmp /data", "", false),
            ("a", "/tmpfiles", "", false),
            ("a", "/tmp/../data", "", false),
            ("seen-empty", "/data", "", true),
            ("a", "/data", "--delete-emptydir-data", true),
        ] {
            let mounts = Vec::from_iter(
                paths
                    .split_whitespace()
                    .map(|path| json!({"name": name, "mountPath": path})),
            );
            let spec =
                json!({"initContainers": [{"volumeMounts": mounts}], "volumes": [{"name": name, "emptyDir": {}}]});
            assert_eq!(
                treatment_of(spec, json!({}), flags) == Treatment::Leaves,
                leaves,
                "{name} at {paths}"
            );
        }
    }

    #[test]
    fn a_job_is_awaited_unless_none_of_its_containers_can_run() {
        let waiting = |reason: &str| json!({"state": {"waiting": {"reason": reason}}});
        for (containers, wanted) in [
            (json!([waiting("ContainerCreating")]), Treatment::Awaited),
            (json!([waiting("ErrImagePull")]), Treatment::Awaited),
            (
                json!([waiting("CrashLoopBackOff"), {"state": {"running": {}}}]),
                Treatment::Awaited,
            ),
            (json!([waiting("ImagePullBackOff")]), Treatment::Leaves),
            (json!([waiting("CrashLoopBackOff")]), Treatment::Leaves),
            (json!([waiting("CreateContainerConfigError")]), Treatment::Leaves),
        ] {
            let found = treatment_of(
                json!({"restartPolicy": "OnFailure"}),
                json!({"containerStatuses": containers}),
                "",
            );
            assert_eq!(found, wanted, "{containers}");
        }
    }
}
