//! Tells what a reply means. Only the API server's own word counts as evidence, of presence or of absence.

use super::api::Reply;
use crate::snapshot::{Fault, FromObject, ObjectOf, Reading};
use http::StatusCode;
use k8s_openapi::Resource;
use serde::Deserialize;

/// The body of the API server's own errors.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    reason: String,
    message: String,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
}

impl Reply {
    fn api_status(&self) -> Option<Status> {
        serde_json::from_slice::<Status>(&self.body).ok().filter(|status| status.kind == "Status")
    }

    pub fn is_api_status(&self) -> bool {
        self.api_status().is_some()
    }

    /// The user that a denial names.
    pub fn denied_user(&self) -> Option<String> {
        let message = self.api_status().filter(|_| self.status == StatusCode::FORBIDDEN)?.message;
        Some(message.split_once("User \"")?.1.split_once('"')?.0.to_owned())
    }

    /// Whether the API server itself says that this very object does not exist.
    pub fn is_absence_of<T: FromObject>(&self, name: &str) -> bool {
        let status =
            self.api_status().filter(|status| self.status == StatusCode::NOT_FOUND && status.reason == "NotFound");
        status
            .and_then(|status| status.details)
            .is_some_and(|details| details.name == name && details.kind == T::Api::URL_PATH_SEGMENT)
    }

    pub fn object<T: FromObject>(&self, name: &str, permission: &str) -> Reading<T> {
        if self.is_absence_of::<T>(name) {
            return Ok(None);
        }
        let expected = format!("{} {name}", T::Api::KIND);
        let object = self.parsed::<T>(&expected, permission)?;
        if object.kind != T::Api::KIND || object.metadata.name != name {
            return Err(self.foreign(&expected));
        }
        Ok(Some(T::from_object(object)))
    }

    pub fn page<T: FromObject>(&self, permission: &str) -> Result<ObjectOf<T>, Fault> {
        let expected = format!("{}List", T::Api::KIND);
        let page = self.parsed::<T>(&expected, permission)?;
        let is_whole = page.kind == expected && page.items.iter().all(|item| !item.metadata.name.is_empty());
        if is_whole { Ok(page) } else { Err(self.foreign(&expected)) }
    }

    fn parsed<T: FromObject>(&self, expected: &str, permission: &str) -> Result<ObjectOf<T>, Fault> {
        if self.status != StatusCode::OK {
            return Err(self.refusal(expected, Some(permission)));
        }
        serde_json::from_slice(&self.body).map_err(|_| self.foreign(expected))
    }

    /// The names of the failing checks in a reply from `/readyz?verbose`.
    pub fn readyz(&self) -> Result<Vec<String>, Fault> {
        let body = String::from_utf8_lossy(&self.body);
        let failing = body.lines().filter_map(|line| line.strip_prefix("[-]")?.split_whitespace().next());
        let failing: Vec<String> = failing.map(|check| self.link.quote(check)).collect();
        match self.status {
            StatusCode::OK if body.trim() == "ok" || body.trim_end().ends_with("readyz check passed") => Ok(Vec::new()),
            StatusCode::INTERNAL_SERVER_ERROR if !failing.is_empty() => Ok(failing),
            StatusCode::OK => Err(self.foreign("answer of /readyz")),
            _ => Err(self.refusal("answer of /readyz", Some("get /readyz"))),
        }
    }

    /// The body is never shown: an error page can echo our headers.
    fn foreign(&self, expected: &str) -> Fault {
        Fault::new(format!("{} answered {} with something that is not the {expected}", self.link.label(), self.status))
            .next_step("check that the server's URL leads to the API server, not to a login page or a proxy's own")
    }

    /// Why an error reply shows us nothing. `permission` is what a 403 would lack.
    pub fn refusal(&self, expected: &str, permission: Option<&str>) -> Fault {
        let answered = format!("{} answered {}", self.link.label(), self.status);
        let message = self.api_status().map(|status| self.link.quote(&status.message));
        match (self.status, message, permission) {
            (StatusCode::UNAUTHORIZED, ..) => self.link.with_certificate_dates(
                Fault::new(answered).next_step("check that the credential is current, and is for this cluster"),
            ),
            (StatusCode::FORBIDDEN, Some(message), Some(permission)) => {
                let step = self.way_past_denial(permission);
                Fault::new(format!("{answered} to {permission}: {message}")).next_step(step)
            }
            (_, Some(message), _) => Fault::new(format!("{answered}: {message}")),
            (status, None, _) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Fault::new(answered)
            }
            _ => self.foreign(expected),
        }
    }

    fn way_past_denial(&self, permission: &str) -> String {
        let user = self.denied_user().unwrap_or_default();
        let roles = "node-gate's templates/rbac has a role for each command";
        match user.strip_prefix(super::name::NODE_USER).map(|node| self.link.quote(node)) {
            Some(node) if permission == "get nodes" => {
                format!("this is the credential of node {node}, which may read only its own Node; check --node")
            }
            Some(_) => format!("a kubelet's credential reaches only its own node; for more, {roles}"),
            None => format!("grant this credential the permission to {permission}; {roles}"),
        }
    }
}
