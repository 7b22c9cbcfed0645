//! Gives a failed request its kind and its words. Only the API server's own word counts, of presence or of absence.

use super::object::bounded;
use super::operation::Operation;
use super::role::Role;
use crate::connect::{BadReply, Link};
use crate::fault::{Fault, Kind};
use http::StatusCode;
use kube::core::Status;
use kube::core::response::reason;
use serde::Deserialize;
use std::error::Error;

pub const NODE_USER: &str = "system:node:";

/// `None` if no reply came.
pub fn explain(link: &Link, role: Role, operation: Operation<'_>, error: &kube::Error) -> Option<Fault> {
    let unanswered = |what: String| Fault::of(Kind::Unanswered, format!("{} {what}", link.label()));
    Some(match (bad_reply(error), error) {
        (Some(BadReply::Refusal { status, body, .. }), _) => refusal(link, role, operation, *status, body),
        (Some(too_large), _) => unanswered(too_large.to_string()),
        (_, kube::Error::SerdeError(_) | kube::Error::FromUtf8(_)) => match bounded::excess() {
            Some(excess) => unanswered(format!("sent a reply that {excess}")),
            None => not_the_answer(link, operation),
        },
        (_, kube::Error::BuildRequest(error)) => Fault::new(format!("cannot form a request: {error}")),
        _ => return None,
    })
}

pub fn bad_reply(error: &kube::Error) -> Option<&BadReply> {
    let error: &(dyn Error + 'static) = error;
    std::iter::successors(Some(error), |cause| (*cause).source()).find_map(|cause| cause.downcast_ref())
}

/// For a successful reply that holds something else.
pub fn not_the_answer(link: &Link, operation: Operation<'_>) -> Fault {
    Fault {
        kind: Kind::Unanswered,
        ..foreign(link, operation, StatusCode::OK)
    }
}

fn foreign(link: &Link, operation: Operation<'_>, status: StatusCode) -> Fault {
    let wanted = format!(
        "{}{} {}",
        operation.answer,
        if operation.verb == "list" { "List" } else { "" },
        operation.name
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

fn refusal(link: &Link, role: Role, operation: Operation<'_>, code: StatusCode, body: &[u8]) -> Fault {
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
                if code == StatusCode::INTERNAL_SERVER_ERROR
                    && operation.resource == "/readyz"
                    && !failing.is_empty() =>
            {
                Fault::of(Kind::Unready(failing), answered)
            }
            _ if code.is_server_error() || code == StatusCode::TOO_MANY_REQUESTS => Fault::of(general, answered),
            _ => foreign(link, operation, code),
        };
    };
    let message = link.quote(&status.message);
    if let Some((name, reason)) = admission_refusal(&status.message) {
        let name = link.quote(name);
        let step = format!("ask whoever runs {name} why it refuses this");
        let kind = Kind::Webhook {
            name,
            message: link.quote(reason),
        };
        return Fault::of(kind, format!("{answered}: {message}")).next_step(step);
    }
    let (details, resource) = (status.details.as_ref(), operation.resource.split('/').next());
    let is_about_it = details.is_some_and(|it| it.name == operation.name && Some(&*it.kind) == resource);
    let cause = |reason: &str| details?.causes.iter().find(|cause| cause.reason == reason);
    let kind = match code {
        StatusCode::TOO_MANY_REQUESTS => {
            cause("DisruptionBudget").map_or(general, |cause| Kind::Budget(link.quote(&cause.message)))
        }
        StatusCode::FORBIDDEN if cause("NamespaceTerminating").is_some() => Kind::NamespaceTerminating,
        StatusCode::FORBIDDEN => return denial(link, role, operation, &answered, &status),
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

/// The webhook's or policy's name, and its reason. Only the API server's wording tells these from other refusals.
fn admission_refusal(message: &str) -> Option<(&str, &str)> {
    let (name, rest) = match message.split_once("admission webhook \"") {
        Some((_, rest)) => rest.split_once("\" denied the request")?,
        None => {
            let (_, rest) = message.split_once("ValidatingAdmissionPolicy '")?;
            (rest.split_once('\'')?.0, rest.split_once(" denied request")?.1)
        }
    };
    Some((name, rest.trim_start_matches([':', ' '])))
}

fn denial(link: &Link, role: Role, operation: Operation<'_>, answered: &str, status: &Status) -> Fault {
    let quoted_after = |words: &str| Some(status.message.split_once(words)?.1.split_once('"')?.0);
    let user = quoted_after("User \"");
    // The NodeRestriction plugin names a kubelet by its node.
    let kubelet = user.map_or_else(|| quoted_after("node \""), |user| user.strip_prefix(NODE_USER));
    let step = match kubelet {
        Some(node) => role.remedy_for_kubelet(&link.quote(node), operation),
        None => role.remedy(user, operation),
    };
    let cause = format!(
        "{answered} to {}: {}",
        operation.permission(),
        link.quote(&status.message)
    );
    Fault::of(
        Kind::Denied {
            user: user.map(str::to_owned),
            is_lasting: false,
        },
        cause,
    )
    .next_step(step)
}
