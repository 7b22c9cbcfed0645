//! Gives a failed request its kind and its words. Only the API server's own word counts, of presence or of absence.

use crate::connect::{BadReply, Link};
use crate::fault::{Fault, Kind};
use crate::object::kept;
use http::StatusCode;
use kube::Resource;
use kube::core::Status;
use kube::core::response::reason;
use serde::Deserialize;
use std::borrow::Cow;
use std::error::Error;
use std::time::Duration;

pub const NODE_USER: &str = "system:node:";

/// A request, as RBAC and our messages describe it.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub verb: &'static str,
    pub resource: &'static str,
    /// What a good reply holds.
    pub answer: &'static str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Ask<'a> {
    pub fn to<K: Resource<DynamicType = ()>>(verb: &'static str, namespace: Option<&'a str>, name: &'a str) -> Self {
        let word = |word: Cow<'static, str>| if let Cow::Borrowed(word) = word { word } else { "object" };
        Self {
            verb,
            resource: word(K::plural(&())),
            answer: word(K::kind(&())),
            namespace,
            name,
        }
    }

    /// What RBAC must allow, in its own words: "get leases in kube-system".
    fn permission(self) -> String {
        let scope = self
            .namespace
            .map(|namespace| format!(" in {namespace}"))
            .unwrap_or_default();
        format!("{} {}{scope}", self.verb, self.resource)
    }
}

/// What a failure means for the requests after it.
pub enum Sequel {
    GoOn,
    NewCredential,
    /// None in this round, and none for this long.
    Rest(Duration),
}

pub fn explain(link: &Link, ask: Ask<'_>, error: &kube::Error) -> (Fault, Sequel) {
    let unanswered = |what: String| Fault::of(Kind::Unanswered, format!("{} {what}", link.label()));
    let fault = match (bad_reply(error), error) {
        (
            Some(BadReply::Refusal {
                status,
                retry_after,
                body,
            }),
            _,
        ) => {
            let fault = refusal(link, ask, *status, body);
            let sequel = match *status {
                StatusCode::UNAUTHORIZED => Sequel::NewCredential,
                _ if fault.kind == Kind::Busy => Sequel::Rest(retry_after.unwrap_or_default()),
                status => retry_after
                    .filter(|_| status.is_server_error())
                    .map_or(Sequel::GoOn, Sequel::Rest),
            };
            return (fault, sequel);
        }
        (Some(too_large), _) => unanswered(too_large.to_string()),
        (_, kube::Error::SerdeError(_) | kube::Error::FromUtf8(_)) => match kept::excess() {
            Some(excess) => unanswered(format!("sent a reply that {excess}")),
            None => not_the_answer(link, ask),
        },
        (_, kube::Error::BuildRequest(error)) => Fault::new(format!("cannot form a request: {error}")),
        _ => return (link.unreachable(error), Sequel::Rest(Duration::ZERO)),
    };
    (fault, Sequel::GoOn)
}

pub fn bad_reply(error: &kube::Error) -> Option<&BadReply> {
    let error: &(dyn Error + 'static) = error;
    std::iter::successors(Some(error), |cause| (*cause).source()).find_map(|cause| cause.downcast_ref())
}

/// For a successful reply that holds something else.
pub fn not_the_answer(link: &Link, ask: Ask<'_>) -> Fault {
    Fault {
        kind: Kind::Unanswered,
        ..foreign(link, ask, StatusCode::OK)
    }
}

fn foreign(link: &Link, ask: Ask<'_>, status: StatusCode) -> Fault {
    let wanted = format!(
        "{}{} {}",
        ask.answer,
        if ask.verb == "list" { "List" } else { "" },
        ask.name
    );
    let cause = format!(
        "{} answered {status} with something that is not the {}",
        link.label(),
        wanted.trim_end()
    );
    Fault::of(Kind::Refused, cause)
        .next_step("check that the server's URL leads to the API server, not to a login page or a proxy's own")
}

/// kube's `Status` has no kind, so any JSON object would pass for one.
fn api_status(body: &[u8]) -> Option<Status> {
    #[derive(Deserialize)]
    struct Labelled {
        kind: String,
    }
    serde_json::from_slice::<Labelled>(body)
        .ok()
        .filter(|object| object.kind == "Status")?;
    serde_json::from_slice(body).ok()
}

fn refusal(link: &Link, ask: Ask<'_>, code: StatusCode, body: &[u8]) -> Fault {
    let answered = format!("{} answered {code}", link.label());
    // A server error can come after a write has taken effect.
    let general = match code {
        StatusCode::TOO_MANY_REQUESTS => Kind::Busy,
        _ if code.is_server_error() => Kind::Unanswered,
        _ => Kind::Refused,
    };
    if code == StatusCode::UNAUTHORIZED {
        let fault = Fault::of(Kind::Refused, answered);
        return link
            .with_certificate_dates(fault.next_step("check that the credential is current, and is for this cluster"));
    }
    let Some(status) = api_status(body) else {
        return match failing_checks(link, body) {
            failing
                if code == StatusCode::INTERNAL_SERVER_ERROR && ask.resource == "/readyz" && !failing.is_empty() =>
            {
                Fault::of(Kind::Unready(failing), answered)
            }
            _ if code.is_server_error() || code == StatusCode::TOO_MANY_REQUESTS => Fault::of(general, answered),
            _ => foreign(link, ask, code),
        };
    };
    let message = link.quote(&status.message);
    let (details, resource) = (status.details.as_ref(), ask.resource.split('/').next());
    let is_about_it = details.is_some_and(|it| it.name == ask.name && Some(&*it.kind) == resource);
    let cause = |reason: &str| details?.causes.iter().find(|cause| cause.reason == reason);
    let kind = match code {
        StatusCode::TOO_MANY_REQUESTS => {
            cause("DisruptionBudget").map_or(general, |cause| Kind::Budget(link.quote(&cause.message)))
        }
        StatusCode::FORBIDDEN if cause("NamespaceTerminating").is_some() => Kind::NamespaceTerminating,
        StatusCode::FORBIDDEN => return denial(link, ask, &answered, &status),
        StatusCode::NOT_FOUND if status.reason == reason::NOT_FOUND && is_about_it => Kind::Absent,
        StatusCode::NOT_FOUND => Kind::NotServed,
        StatusCode::CONFLICT => Kind::Conflict,
        _ => general,
    };
    Fault::of(kind, format!("{answered}: {message}"))
}

fn failing_checks(link: &Link, body: &[u8]) -> Vec<String> {
    let body = String::from_utf8_lossy(body);
    let failing = body
        .lines()
        .filter_map(|line| line.strip_prefix("[-]")?.split_whitespace().next());
    failing.map(|check| link.quote(check)).collect()
}

fn denial(link: &Link, ask: Ask<'_>, answered: &str, status: &Status) -> Fault {
    let user = status
        .message
        .split_once("User \"")
        .and_then(|(_, rest)| rest.split_once('"'))
        .map(|(user, _)| user);
    let (permission, roles) = (
        ask.permission(),
        "node-gate's templates/rbac has a role for each command",
    );
    let step = match user
        .and_then(|user| user.strip_prefix(NODE_USER))
        .map(|node| link.quote(node))
    {
        Some(node) if (ask.verb, ask.resource) == ("get", "nodes") => {
            format!("this is the credential of node {node}, which may read only its own Node; check --node")
        }
        Some(_) => format!("a kubelet's credential reaches only its own node; for more, {roles}"),
        None => format!("grant this credential the permission to {permission}; {roles}"),
    };
    let cause = format!("{answered} to {permission}: {}", link.quote(&status.message));
    Fault::of(Kind::Denied(user.map(str::to_owned)), cause).next_step(step)
}
