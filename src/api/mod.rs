//! Reads and writes through kube's client, within limits of time, size and rate.

mod denials;
mod dns;
mod identity;
mod node_name;
pub mod object;
mod operation;
mod pace;
mod read;
mod refusal;
mod request;
mod resource_slices;
mod role;
mod selector;
mod wakeup;
mod workloads;
mod write;

pub use dns::{DnsEndpoint, DnsService};
pub use identity::Identity;
pub use node_name::{NodeName, Origin};
pub use object::{
    ALLOW_DOWNTIME, Claim, Condition, Disk, FIELD_MANAGER, HALTED, Labels, Lease, Node, Owner, PASSED, Pod, READY,
    RECORD, SCALE_DOWN_GUARDS, SURGED, Service, Surged, TEMPLATE_HASH, Taint, Volume, WorkloadSpec, ago, timestamp,
};
pub use operation::Operation;
pub use pace::{Pace, ReadLimit};
pub use refusal::NODE_USER;
pub use resource_slices::SliceReader;
pub use role::{PREPARE, PREPARE_FOR_DRAINS, Role};
pub use selector::Selector;
pub use wakeup::Wakeup;
pub use workloads::{PodQuery, scalable_kind};

use crate::api::object::bounded;
use crate::connect::{BadReply, Connector, Link, REQUEST_LIMIT, Source, WaitingFor};
use crate::fault::{Fault, Kind};
use crate::text;
use denials::Denials;
use http::StatusCode;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

pub struct Cluster {
    connector: Connector,
    /// What a denial tells the user to apply.
    role: Role,
    waiting_for: WaitingFor,
    pub pace: Pace,
    denials: Denials,
    /// What all of this round's requests go over, or the fault that every further one would meet too.
    round: RefCell<Option<Result<Rc<Link>, Fault>>>,
}

impl Cluster {
    pub fn new(source: Source, role: Role, waiting_for: WaitingFor) -> Self {
        Self::over(Connector::new(source), role, waiting_for)
    }

    /// The same server, with this token in place of our credential.
    pub fn with_token(&self, token: String) -> Self {
        Self::over(self.connector.with_token(token), self.role, self.waiting_for.clone())
    }

    fn over(connector: Connector, role: Role, waiting_for: WaitingFor) -> Self {
        Self {
            connector,
            role,
            waiting_for,
            pace: Pace::default(),
            denials: Denials::default(),
            round: RefCell::default(),
        }
    }

    /// A round is a reading and the writes that follow from it.
    pub fn begin_round(&self, limit: Option<ReadLimit>) {
        self.round.take();
        self.pace.begin_round(limit);
    }

    async fn link(&self) -> Result<Rc<Link>, Fault> {
        if let Some(known) = self.round.borrow().clone() {
            return known;
        }
        // Boxed, or the future of every request would have room for all of it.
        let link = Box::pin(self.connector.link(&self.waiting_for)).await;
        self.round.replace(Some(link.clone()));
        link
    }

    /// Runs two series of requests at once. The link is opened first, so that they share it.
    pub async fn side_by_side<A, B>(&self, one: impl Future<Output = A>, other: impl Future<Output = B>) -> (A, B) {
        let _ = self.link().await;
        tokio::join!(biased; one, other)
    }

    /// Makes one request of kube's. `operation` describes it, for errors.
    pub async fn call<T>(
        &self,
        operation: Operation<'_>,
        request: impl AsyncFnOnce(kube::Client) -> kube::Result<T>,
    ) -> Result<T, Fault> {
        let link = self.link().await?;
        if operation.is_read() {
            self.pace.admit_read().await;
        }
        self.waiting_for.replace(format!("an answer from {}", link.label()));
        bounded::scope(self.send(&link, operation, REQUEST_LIMIT, request(link.client.clone()))).await
    }

    async fn send<T>(
        &self,
        link: &Link,
        operation: Operation<'_>,
        limit: Duration,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Fault> {
        let mut result = match tokio::time::timeout(limit, request).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(error)) => Err(self.failed(link, operation, &error)),
            Err(_) => {
                let cause = format!("no answer from {} within {}", link.label(), text::span(limit));
                Err(self.end_round(Fault::of(Kind::Unanswered, cause)))
            }
        };
        if result.is_ok() {
            self.pace.note_answer();
        }
        self.denials.follow(operation, result.as_mut().err());
        result
    }

    /// Explains a failure, and draws what follows from it for the requests after it.
    fn failed(&self, link: &Link, operation: Operation<'_>, error: &kube::Error) -> Fault {
        self.connector.reread();
        let Some(fault) = refusal::explain(link, self.role, operation, error) else {
            return self.end_round(link.unreachable(error));
        };
        let Some(BadReply::Refusal {
            status, retry_after, ..
        }) = refusal::bad_reply(error)
        else {
            return fault;
        };
        if *status == StatusCode::UNAUTHORIZED {
            self.connector.forget_plugins_credential();
        }
        let is_busy = fault.kind == Kind::Busy;
        if is_busy || (status.is_server_error() && retry_after.is_some()) {
            self.pace.note_retry_after(retry_after.unwrap_or_default());
            if !is_busy || self.pace.note_busy() {
                return self.end_round(fault);
            }
        }
        fault
    }

    fn end_round(&self, fault: Fault) -> Fault {
        self.connector.reread();
        self.round.replace(Some(Err(Fault {
            kind: Kind::Local,
            ..fault.clone()
        })));
        fault
    }
}
