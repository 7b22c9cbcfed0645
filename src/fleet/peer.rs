//! What the commands that count nodes keep of each, so that 5,000 fit in a few megabytes.

use crate::api::ago;
use crate::api::{Node, Selector};
use crate::engine::{Check, Finding, State, digest};
use crate::health::rules::Rules;
use crate::health::{halt, node};
use crate::state::Record;
use crate::text;
use std::time::SystemTime;

#[derive(Clone, Debug)]
pub struct Peer {
    pub name: String,
    pub boot_id: String,
    pub is_selected: bool,
    pub is_ready: bool,
    pub is_cordoned: bool,
    pub has_reported: bool,
    pub is_being_deleted: bool,
    pub is_etcd: bool,
    pub is_control_plane: bool,
    pub vote: Vote,
    /// What blocks under the health rules.
    pub faults: Vec<Finding>,
    /// Why it counts as down though it may read Ready. Only `can-stop`'s checks ask for this.
    pub turn: Option<Box<Finding>>,
    /// One value for all its fingerprints, so that a spare node that flaps does not restart the others' hold.
    pub fingerprint: u64,
}

/// What the Node's conditions say of its etcd member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Vote {
    NoObjection,
    /// Inside etcd's count, and of no help to it, for this reason.
    Dead(String),
    /// A learner, or no member.
    Outside,
}

impl Peer {
    pub fn of(node: Node, rules: &Rules, selector: Option<&Selector>, now: SystemTime) -> Self {
        let faults = node::judge(rules, &node, now)
            .into_iter()
            .chain(halt::judge(&node, now))
            .filter(Finding::blocks);
        let mut faults: Vec<Finding> = faults.map(|fault| fault.on(&node.name)).collect();
        faults.shrink_to_fit();
        Self {
            is_selected: selector.is_none_or(|selector| selector.matches(&node.labels)),
            is_ready: node.is_ready(),
            is_cordoned: node.is_cordoned,
            has_reported: node.has_reported(),
            is_being_deleted: node.is_being_deleted,
            is_etcd: node.is_etcd(),
            is_control_plane: node.is_control_plane(),
            vote: vote(&node),
            faults,
            turn: None,
            // A sum, so that the order of the conditions does not matter.
            fingerprint: node::fingerprints(rules, &node).fold(0, |sum, fingerprint| {
                sum.wrapping_add(digest((fingerprint.key, fingerprint.value)))
            }),
            name: node.name,
            boot_id: node.boot_id,
        }
    }

    /// A Node that is no member neither counts nor blocks others.
    pub fn is_member(&self) -> bool {
        self.has_reported && !self.is_being_deleted
    }

    /// The note that names a Node which is left out of the count.
    pub fn left_out(&self, check: Check) -> Option<Finding> {
        let why = if self.has_reported {
            "is being deleted"
        } else {
            "has never reported its status"
        };
        let note = || Finding::new(check, "Node", State::Note, format!("{why}, so it is not counted")).on(&self.name);
        (!self.is_member()).then(note)
    }
}

fn vote(node: &Node) -> Vote {
    let no_voter = node
        .conditions
        .iter()
        .find(|condition| condition.is("EtcdIsVoter") && condition.status == "False");
    match (no_voter, node.ready()) {
        (Some(condition), _) if matches!(&*condition.reason, "MemberIsLearner" | "NotAMember") => Vote::Outside,
        (_, Some(ready)) if !node.is_ready() => Vote::Dead(ready.in_brief()),
        (Some(condition), _) => Vote::Dead(condition.in_brief()),
        _ if node.is_being_deleted => Vote::Dead("being deleted".into()),
        _ => Vote::NoObjection,
    }
}

/// The finding for a selector that leaves nothing to count, which is most likely a typo.
pub fn nothing_selected(check: Check, selector: &Selector) -> Finding {
    Finding::new(
        check,
        "selector",
        State::Fail,
        format!("no Node matches the selector {}", selector.text),
    )
    .next_step("kubectl get nodes --show-labels")
}

/// Why others count this node as down, if it holds a turn or might.
pub fn turn_held_by(node: &Node, now: SystemTime) -> Option<Finding> {
    let (brief, detail) = match Record::of(node) {
        Ok(record) => (
            "holds a turn",
            format!("holds a turn, taken{}", ago(&record.turn?, now)),
        ),
        Err(_) => (
            "has a record that cannot be read",
            "its record cannot be read, so it may hold a turn".into(),
        ),
    };
    let name = text::shell_word(&node.name);
    let step = format!(
        "a passing node-gate post-start on {name} frees it; so does node-gate reset there, \
         or kubectl delete node {name} if it is gone for good"
    );
    Some(
        Finding::new(Check::Turn, "turn", State::Fail, detail)
            .brief(brief)
            .next_step(step)
            .on(&node.name),
    )
}
