//! A node at which a rollout has halted stays unhealthy for others, however well it reads.

use crate::api::{Node, ago};
use crate::engine::{Check, Finding};
use crate::state::{NodeState, halt_time_and_reason};
use crate::text;
use std::time::SystemTime;

pub fn judge(node: &Node, now: SystemTime) -> Option<Finding> {
    let (time, why) = halt_time_and_reason(node.halt.as_deref()?);
    let when = ago(time.unwrap_or_default(), now);
    // The halt is a summary, which begins by naming this node again.
    let cause = why.strip_prefix(&node.name).and_then(|rest| rest.split_once(": "));
    let why = text::quote(cause.map_or(why, |(_, cause)| cause));
    let finding = Check::Halt.fail("halted", format!("the rollout stopped here{when}: {why}"));
    let way_back = if NodeState::of(node).is_halted_by_drain() {
        "mend the node that this names, and repeat the same pre-stop on the halted one"
    } else {
        "once it is mended, run node-gate post-start there"
    };
    let step = format!("{way_back}; or, to let a fix through first, run there: node-gate park");
    Some(finding.brief("halted").next_step(step))
}
