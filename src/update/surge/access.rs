//! Finds a credential that may change the labels of this node's pods. A kubelet's own never may.

use super::take_out;
use crate::api::{Cluster, NODE_USER, Operation, Pod, Surged};
use crate::engine::Context;
use crate::fault::{Fault, Kind};
use k8s_openapi::api::core::v1::ServiceAccount;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

/// The canary's service account. An admission policy confines its token to surges on the canary's node.
const ACCOUNT: &str = "node-gate-canary";
const NAMESPACE: &str = "kube-system";

const NO_CANARY: &str = "this node has no canary";

/// The shortest that the API server gives. A token is used for half of it.
const TOKEN_LIFE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub enum PatchAccess {
    #[default]
    Unknown,
    Own,
    Token {
        cluster: Box<Cluster>,
        until: Duration,
    },
    /// For this reason.
    Lacking(&'static str),
}

impl PatchAccess {
    /// Tries a surge of `pod` out, unless the answer is known. `pods` are this node's.
    pub async fn find(&mut self, cx: &Context, pods: &[Pod], pod: &Pod, surged: &Surged) -> Result<(), Fault> {
        match self {
            Self::Token { cluster, until } if cx.now() < *until => cluster.begin_round(None),
            Self::Token { .. } | Self::Unknown => *self = Self::search(cx, pods, pod, surged).await?,
            Self::Own | Self::Lacking(_) => {}
        }
        Ok(())
    }

    pub fn cluster<'a>(&'a self, cx: &'a Context) -> Option<&'a Cluster> {
        match self {
            Self::Own => Some(&cx.cluster),
            Self::Token { cluster, .. } => Some(cluster),
            Self::Unknown | Self::Lacking(_) => None,
        }
    }

    /// A token ends with its canary, so after any refusal a new one is asked for.
    pub fn doubt(&mut self) {
        if let Self::Token { until, .. } = self {
            *until = Duration::ZERO;
        }
    }

    async fn search(cx: &Context, pods: &[Pod], pod: &Pod, surged: &Surged) -> Result<Self, Fault> {
        let Some(own_denial) = denial(&cx.cluster, pod, surged).await? else {
            return Ok(Self::Own);
        };
        let is_canary = |pod: &&Pod| pod.is_canary() && pod.namespace == NAMESPACE && !pod.is_terminating;
        let why = match pods.iter().find(is_canary) {
            // No API server lets a kubelet do it, so that denial need not be seen to last.
            None if matches!(&own_denial.kind, Kind::Denied { user: Some(user), .. } if user.starts_with(NODE_USER)) => {
                return Ok(Self::Lacking(NO_CANARY));
            }
            None => NO_CANARY,
            Some(canary) => match token(&cx.cluster, canary).await {
                Err(fault) if fault.is_passing() => return Err(fault),
                Err(_) => "the canary gives no token",
                Ok(token) => {
                    let (cluster, until) = (Box::new(cx.cluster.with_token(token)), cx.now() + TOKEN_LIFE / 2);
                    if denial(&cluster, pod, surged).await?.is_none() {
                        return Ok(Self::Token { cluster, until });
                    }
                    "the canary's token may not change pods, which takes Kubernetes 1.30"
                }
            },
        };
        own_denial
            .is_lasting_denial()
            .then_some(Self::Lacking(why))
            .ok_or(own_denial)
    }
}

/// Any other answer, such as a webhook's, is about this pod, and shows that the credential has the right.
async fn denial(cluster: &Cluster, pod: &Pod, surged: &Surged) -> Result<Option<Fault>, Fault> {
    match take_out(cluster, pod, surged, true).await {
        Err(fault) if fault.is_passing() => Err(fault),
        answer => Ok(answer.err().filter(Fault::is_denial)),
    }
}

/// It is bound to the canary, so that it names this node. It is only ever held in memory.
async fn token(cluster: &Cluster, canary: &Pod) -> Result<String, Fault> {
    #[derive(Deserialize)]
    struct TokenRequest {
        status: Status,
    }
    #[derive(Deserialize)]
    struct Status {
        token: String,
    }
    let canary = json!({"apiVersion": "v1", "kind": "Pod", "name": canary.name, "uid": canary.uid});
    let body = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
        "spec": {"expirationSeconds": TOKEN_LIFE.as_secs(), "boundObjectRef": canary}});
    let operation = Operation {
        resource: "serviceaccounts/token",
        answer: "TokenRequest",
        ..Operation::to::<ServiceAccount>("create", Some(NAMESPACE), ACCOUNT)
    };
    let (requests, body) = (operation.requests(), body.to_string());
    let request = requests.create_subresource("token", ACCOUNT, &Default::default(), body.into());
    Ok(cluster.ask::<TokenRequest>(operation, request).await?.0.status.token)
}
