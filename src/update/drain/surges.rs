//! Which pods get their replacement first, and when the old pod then goes.

use super::moves::{Standing, Symptom};
use super::options::Request;
use super::planner::Planner;
use super::snapshot::{LeavingPod, Snapshot};
use crate::api::{Pod, Service, Surged, TEMPLATE_HASH, WorkloadSpec};
use crate::update::workloads::{Workload, split_name};
use std::time::Duration;

/// A ReplicaSet that has made no pod for this long is held by a quota or a webhook.
const LONGEST_WAIT_FOR_A_POD: Duration = Duration::from_secs(15);

/// Why a pod is evicted before its replacement starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoSurge {
    /// Said of the workload: "it has a volume that ...".
    Because(String),
    /// The same, where preparing the cluster would mend it.
    Unprepared(&'static str),
}

impl NoSurge {
    pub fn because(why: &str) -> Self {
        Self::Because(why.into())
    }

    pub fn why(&self) -> &str {
        match self {
            Self::Because(why) => why,
            Self::Unprepared(why) => why,
        }
    }
}

/// The surge of this pod, if its owner already lets two pods run at once.
pub fn surge_of(pod: &Pod, spec: &WorkloadSpec, services: &[Service]) -> Result<Surged, NoSurge> {
    let workload = Workload::of(pod).filter(|it| it.api_version == "apps/v1");
    let Some((("deployment", _, name), hash)) = workload
        .as_ref()
        .and_then(|it| Some((split_name(&it.name)?, &it.revision)))
    else {
        return Err(NoSurge::because("only a Deployment can run a second pod"));
    };
    let selects_hash = |service: &Service| service.selects(pod) && service.selector().contains_key(TEMPLATE_HASH);
    let reasons = [
        (spec.uid.is_empty(), "its Deployment cannot be read"),
        (!spec.allows_surge, "its strategy allows no second pod"),
        (pod.has_writable_volume, "two pods would write to one volume"),
        (
            services.iter().any(selects_hash),
            "a Service selects its pod-template-hash",
        ),
        (pod.allows_downtime, "it allows downtime"),
    ];
    match reasons.into_iter().find(|(applies, _)| *applies) {
        Some((_, why)) => Err(NoSurge::because(why)),
        None => Ok(Surged {
            hash: hash.clone(),
            deployment: name.to_owned(),
            deployment_uid: spec.uid.clone(),
        }),
    }
}

/// Whether nothing is known against a surge of this pod.
pub fn may_surge(request: Request<'_>, snapshot: &Snapshot, pod: &Pod, workload: &str) -> bool {
    matches!(snapshot.surges.get(&pod.uid), Some(Ok(_)))
        && snapshot.is_free(pod)
        && !snapshot.is_down
        && !request.accepted.accepts(workload)
}

impl Planner<'_> {
    /// Whether its eviction would leave no Ready pod, or has been refused by a budget.
    pub fn wants_surge(&self, leaving: &LeavingPod) -> bool {
        let (pod, Some(name)) = (&leaving.pod, &leaving.workload) else {
            return false;
        };
        let Some(standing) = self.standings.get(name) else {
            return false;
        };
        pod.is_ready()
            && pod.surged.is_none()
            && may_surge(self.request, self.snapshot, pod, name)
            && !standing.is_surged
            && standing.replicas > 0
            && standing.under_way + standing.waiting == 0
            && (standing.ready == 1 || leaving.eviction.is_held_by_budget())
    }

    /// Whether a surged pod is no longer needed. Its replacement will have to serve alone.
    pub fn is_relieved(&self, workload: &str, standing: &Standing) -> bool {
        let mut others = self.snapshot.pods_of(workload).iter();
        standing.replicas == 0
            || (standing.under_way == 0
                && standing.back.iter().all(|pod| self.can_serve_alone(pod))
                && others.any(|pod| pod.surged.is_none() && self.can_serve_alone(pod)))
    }

    /// Why a surge has to be given up, if it has.
    pub fn reason_to_put_back(&self, leaving: &LeavingPod) -> Option<&'static str> {
        let standing = self.standings.get(leaving.workload.as_ref()?)?;
        match standing
            .gravest
            .as_ref()
            .filter(|_| leaving.pod.surged.is_some() && leaving.needs_eviction())?
        {
            (Symptom::Unschedulable, _) => Some("no node has room for a second pod"),
            (Symptom::NotMade, _) if self.snapshot.no_pod_made_for >= LONGEST_WAIT_FOR_A_POD => {
                Some("no second pod was made, as under a quota")
            }
            _ => None,
        }
    }
}
