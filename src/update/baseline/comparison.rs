//! What a node has now, and the findings that all subjects of the comparison share.

use super::accepted::AcceptedLosses;
use crate::api::{Node, Pod};
use crate::engine::{Assessment, Check, Finding};
use crate::fault::Fault;
use crate::health::pods::{self, Trouble};
use crate::health::rules::Rules;
use crate::text;
use crate::update::survey::{OptionalRead, Survey};
use std::collections::BTreeSet;
use std::time::SystemTime;

pub type Names = BTreeSet<String>;

/// What a node has at one reading.
pub struct NodeSnapshot<'a> {
    /// In a comparison, it has no cordon where the cordon is ours.
    pub node: &'a Node,
    pub pods: OptionalRead<&'a [Pod]>,
    pub survey: &'a Survey,
    pub is_on_the_node: bool,
    /// `pre-stop --ignore-workloads`.
    pub ignores_workloads: bool,
    pub now: SystemTime,
}

impl<'a> NodeSnapshot<'a> {
    /// None, if they could not be read.
    pub fn all_pods(&self) -> &'a [Pod] {
        self.pods.seen().copied().unwrap_or_default()
    }

    pub fn ready_pods(&self) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.all_pods().iter().filter(|pod| pod.is_ready())
    }
}

pub struct Comparison<'a> {
    pub present: &'a NodeSnapshot<'a>,
    pub accepted: &'a AcceptedLosses,
    /// When the baseline was taken, in RFC 3339.
    pub taken: &'a str,
    pub rules: &'a Rules,
    pub expect_uncordon: bool,
    /// DNS may be down because of our drain, so having no ready endpoint is no excuse.
    pub dns_must_answer: bool,
    /// The node has taken pods for long enough for the scheduler to have tried those that waited.
    pub has_been_open_to_pods: bool,
    /// The DaemonSets that have been judged as canaries instead.
    pub canaries: Names,
}

impl Comparison<'_> {
    pub fn loss(&self, name: &str, detail: &str, repair: &str) -> Finding {
        self.accepted.loss(Check::Loss, name, detail, repair)
    }

    /// The loss of a part of `name`. `detail` says what is `left` of it, and what there was.
    pub fn fall(&self, name: &str, left: &str, detail: &str, repair: &str) -> Finding {
        let loss = self.accepted.fall(Check::Loss, name, left, detail, repair);
        loss.brief(format!("{} has {detail}", text::quote(name)))
    }

    /// The evidence that the thing of this name is still there. To be without it blocks, unless its loss is accepted.
    pub fn require<'e, T>(&self, evidence: &'e OptionalRead<T>, name: &str, out: &mut Assessment) -> Option<&'e T> {
        match evidence {
            OptionalRead::Seen(it) => return Some(it),
            OptionalRead::Unasked => out.add(self.not_read_yet(name)),
            OptionalRead::Failed(fault) => out.add(self.unseen(name, fault)),
        }
        None
    }

    pub fn not_read_yet(&self, name: &str) -> Finding {
        Check::Loss
            .pending(name, "not read yet")
            .brief(format!("{} is not read yet", text::quote(name)))
    }

    pub fn unseen(&self, name: &str, fault: &Fault) -> Finding {
        if self.accepted.accepts(name) {
            return Check::Loss.note(name, "it cannot be read; accepted");
        }
        Check::Loss.unseen(name, fault)
    }

    /// Reports a loss unless `pod` is Ready.
    pub fn require_ready(&self, name: &str, pod: Option<&Pod>, out: &mut Assessment) {
        match pod {
            Some(pod) if pod.is_ready() => {
                self.hold_steady(name, pod, out);
                out.add(Check::Loss.pass(name, "Ready"));
            }
            pod => out.add(self.not_ready(Check::Loss, name, &text::quote(name), pod)),
        }
    }

    /// For what can be seen only on the node itself, from anywhere else.
    pub fn unseen_from_here(&self, name: &str, cause: &str) -> Finding {
        let step = format!("run post-start on the node, or add --accept-loss {name}");
        self.unseen(name, &Fault::new(cause).next_step(step))
    }

    /// A restart of this pod starts the hold again, unless what it stands for may be lost.
    pub fn hold_steady(&self, name: &str, pod: &Pod, out: &mut Assessment) {
        if !self.accepted.accepts(name) {
            out.fingerprints.push(pods::fingerprint(pod));
        }
    }

    /// The loss of `name`, whose pod is missing or not Ready. The summary calls it `what`.
    pub fn not_ready(&self, check: Check, name: &str, what: &str, pod: Option<&Pod>) -> Finding {
        let Some(pod) = pod else {
            let repair = "see why with kubectl describe, and in the kubelet's log";
            return self
                .accepted
                .loss(check, name, "it has no pod on this node", repair)
                .brief(format!("{what} has no pod here"));
        };
        let trouble = Trouble::of(pod, self.present.now);
        let detail = format!("pod {}: {}", text::quote(&pod.name), trouble.detail);
        self.accepted
            .loss(check, name, &detail, &pods::describe(pod))
            .brief(format!("{what} is not Ready{}", trouble.reason))
    }
}

/// A Ready pod, or else one that may yet become so.
pub fn best_pod<'a>(pods: impl Iterator<Item = &'a Pod>) -> Option<&'a Pod> {
    pods.max_by_key(|pod| (pod.is_ready(), pod.is_live()))
}
