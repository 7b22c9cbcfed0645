//! A cordon is only a note by default, since most rollouts uncordon after the gate.

use crate::finding::{Finding, State};
use crate::policy::Rules;
use crate::snapshot::Node;
use crate::text;
use std::time::SystemTime;

pub fn judge(rules: &Rules, node: &Node, _now: SystemTime, out: &mut Vec<Finding>) {
    if node.is_cordoned {
        let state = if rules.require_schedulable { State::Fail } else { State::Note };
        out.push(
            Finding::new("cordon", "cordon", state, "cordoned, so it takes no new pods")
                .brief("cordoned")
                .next_step(format!("kubectl uncordon {}", text::shell_word(&node.name))),
        );
    }
}
