//! A cordon is only a note by default: somebody meant it, and most rollouts uncordon after the gate.

use super::rules::Rules;
use crate::api::Node;
use crate::engine::{Check, Finding, State};
use crate::text;

pub fn note() -> Finding {
    Check::Cordon
        .note("cordon", "cordoned, so it takes no new pods")
        .brief("cordoned")
}

pub fn note_if_allowed(rules: &Rules, node: &Node) -> Option<Finding> {
    (node.is_cordoned && !rules.require_schedulable).then(note)
}

pub fn failure(node: &str) -> Finding {
    let step = format!(
        "find out who cordoned it; if that is over: kubectl uncordon {}",
        text::shell_word(node)
    );
    Finding {
        state: State::Fail,
        ..note()
    }
    .next_step(step)
}
