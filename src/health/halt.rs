//! A node at which a rollout has halted stays unhealthy for others, however well it reads.

use crate::api::{Node, age};
use crate::engine::{Check, Finding, State};
use crate::text;
use std::time::SystemTime;

/// The annotation holds the time, a space, and the summary of the `post-start` or the drain that failed.
pub fn judge(node: &Node, now: SystemTime) -> Option<Finding> {
    let halt = node.halt.as_deref()?;
    let dated = halt
        .split_once(' ')
        .and_then(|(time, why)| Some((age(time, now)?, why)));
    let (when, why) = dated.map_or((String::new(), halt), |(age, why)| {
        (format!(" {} ago", text::span(age)), why)
    });
    let why = text::quote(why);
    let finding = Finding::new(
        Check::Halt,
        "halted",
        State::Fail,
        format!("the rollout stopped here{when}: {why}"),
    );
    let step = "once it is repaired, or a slow driver has come up, run node-gate post-start there: a pass lifts the halt; \
                or clear the halt with node-gate reset";
    Some(finding.brief(format!("halted ({why})")).next_step(step))
}
