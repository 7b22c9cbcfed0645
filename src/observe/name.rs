//! Finds this node's name when it is not given.

use super::api::Api;
use crate::blocking;
use crate::connect::{self, Link, REQUEST_LIMIT};
use crate::snapshot::{Fault, NodeName};
use http::{Request, StatusCode};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::Resource;
use serde_json::Value;
use std::rc::{Rc, Weak};

pub const NODE_USER: &str = "system:node:";

/// A read that no kubelet may make. The denial names the user, on servers too old to be asked directly.
const DENIED_TO_KUBELETS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/node-gate-whoami";

#[derive(Default)]
pub struct Finder {
    /// The user behind a link, so that the server is asked once.
    known: Option<(Weak<Link>, Option<String>)>,
}

impl Finder {
    /// Runs every round, since the kubelet's credential can appear or change during the wait.
    pub async fn find(&mut self, api: &mut Api, link: &Rc<Link>) -> Result<NodeName, Fault> {
        let user = match self.known.take() {
            Some((known, user)) if known.as_ptr() == Rc::as_ptr(link) => user,
            _ => user(api, link).await?,
        };
        let named = user.as_deref().and_then(|user| node_of(user, "the credential"));
        self.known = Some((Rc::downgrade(link), user));
        if let Some(name) = named {
            return Ok(name);
        }
        api.waiting_for = "the kubelet's kubeconfig".into();
        let users = blocking::run("reading the kubelet's kubeconfig", connect::kubelet_users).await?;
        if let Some(name) = users.iter().find_map(|user| node_of(user, "the kubelet's certificate")) {
            return Ok(name);
        }
        let host_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        NodeName::new(&host_name, "the host name").map_err(|cause| Fault::new(cause).next_step("give --node"))
    }
}

fn node_of(user: &str, origin: &'static str) -> Option<NodeName> {
    NodeName::new(user.strip_prefix(NODE_USER)?, origin).ok()
}

async fn user(api: &mut Api, link: &Link) -> Result<Option<String>, Fault> {
    let certified = link.certificate.as_ref().and_then(|certificate| certificate.common_name.clone());
    if let Some(user) = link.settings.impersonation.user.clone().or(certified) {
        return Ok(Some(user));
    }
    let review = br#"{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}"#;
    let request = Request::post(SelfSubjectReview::url_path(&(), None)).header("content-type", "application/json");
    let reply = api.send(request.body(review.to_vec()), REQUEST_LIMIT).await?;
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if let Some(user) =
        answer["status"]["userInfo"]["username"].as_str().map(str::to_owned).or_else(|| reply.denied_user())
    {
        return Ok(Some(user));
    }
    let reply = api.get(DENIED_TO_KUBELETS).await?;
    // Only the API server's own last word may make us settle for another source of the name.
    let is_final = matches!(reply.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) && reply.is_api_status();
    if is_final { Ok(reply.denied_user()) } else { Err(reply.refusal("name of the credential's user", None)) }
}
