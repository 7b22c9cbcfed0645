//! Finds this node's name when it is not given.

use super::refusal::{NODE_USER, not_the_answer};
use super::{Cluster, NodeName, Operation, Origin};
use crate::connect::{self, Link};
use crate::fault::{Fault, Kind};
use crate::{blocking, text};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::Api;
use kube::api::PostParams;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

/// A read that no kubelet may make. The denial names the user, on servers too old to be asked directly.
const DENIED_TO_KUBELETS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/node-gate-whoami";

/// The user behind a link, so that the server is asked once.
#[derive(Default)]
pub struct Identity(RefCell<Option<(Weak<Link>, Option<String>)>>);

impl Identity {
    /// Runs at every reading, since the kubelet's credential can appear or change during the wait.
    pub async fn node_name(&self, cluster: &Cluster) -> Result<NodeName, Fault> {
        if let Some(name) = self.kubelets_name(cluster).await? {
            return Ok(name);
        }
        let host_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        NodeName::new(&host_name, Origin::HostName).map_err(|cause| {
            Fault::new(format!("the host name '{}': {cause}", text::quote(&host_name))).next_step("give --node")
        })
    }

    /// The name in the credential in use, or else in the kubelet's certificate on this machine.
    pub async fn kubelets_name(&self, cluster: &Cluster) -> Result<Option<NodeName>, Fault> {
        let link = cluster.link().await?;
        let user = match self.0.take() {
            Some((known, user)) if known.as_ptr() == Rc::as_ptr(&link) => user,
            _ => user(cluster, &link).await?,
        };
        let named = user.as_deref().and_then(|user| node_of(user, Origin::Credential));
        self.0.replace(Some((Rc::downgrade(&link), user)));
        if named.is_some() {
            return Ok(named);
        }
        cluster.waiting_for.replace("the kubelet's kubeconfig".into());
        let users = blocking::run("reading the kubelet's kubeconfig", connect::kubelet_users).await?;
        Ok(users.iter().find_map(|user| node_of(user, Origin::KubeletCertificate)))
    }
}

fn node_of(user: &str, origin: Origin) -> Option<NodeName> {
    NodeName::new(user.strip_prefix(NODE_USER)?, origin).ok()
}

async fn user(cluster: &Cluster, link: &Link) -> Result<Option<String>, Fault> {
    let certified = link
        .certificate
        .as_ref()
        .and_then(|certificate| certificate.common_name.clone());
    if let Some(user) = link.settings.config.auth_info.impersonate.clone().or(certified) {
        return Ok(Some(user));
    }
    let operation = Operation {
        answer: "name of the credential's user",
        ..Operation::to::<SelfSubjectReview>("create", None, "")
    };
    let review = async |client| {
        Api::all(client)
            .create(&PostParams::default(), &SelfSubjectReview::default())
            .await
    };
    let reviewed = match cluster.call(operation, review).await {
        Ok(review) => review.status.and_then(|status| status.user_info?.username),
        Err(Fault {
            kind: Kind::Denied { user, .. },
            ..
        }) => user,
        Err(_) => None,
    };
    if reviewed.is_some() {
        return Ok(reviewed);
    }
    // Only the API server's own last word may make us settle for another source of the name.
    match cluster.get_text(operation, DENIED_TO_KUBELETS).await {
        Err(Fault {
            kind: Kind::Denied { user, .. },
            ..
        }) => Ok(user),
        Err(Fault {
            kind: Kind::NotServed, ..
        }) => Ok(None),
        Err(fault) => Err(fault),
        Ok(_) => Err(not_the_answer(link, operation)),
    }
}
