//! A start-up taint keeps pods off a node that already reads Ready.

use super::table;
use crate::finding::{Finding, State};
use crate::policy::Rules;
use crate::snapshot::{Node, Taint};
use crate::text;
use std::time::SystemTime;

pub fn judge(rules: &Rules, node: &Node, _now: SystemTime, out: &mut Vec<Finding>) {
    out.extend(node.taints.iter().filter_map(|taint| judge_one(rules, taint)));
}

fn judge_one(rules: &Rules, taint: &Taint) -> Option<Finding> {
    let key = &taint.key;
    // A key that is spelt out beats a glob; between equals, ignoring wins.
    let is_ignored = rules.ignore_taint.name(key) || (rules.ignore_taint.cover(key) && !rules.block_taint.name(key));
    if is_ignored {
        return None;
    }
    let effect = text::quote(&taint.effect);
    let finding = |why: &str| {
        Finding::new("taint", key, State::Fail, format!("{why} ({effect})"))
            .brief(format!("tainted {}", text::quote(key)))
    };
    if rules.block_taint.cover(key) {
        return Some(finding("a taint that --block-taint covers"));
    }
    let owner = table::startup_taint_owner(key)?;
    let step = format!("{owner} removes it; to pass with it, add --ignore-taint {}", text::shell_word(key));
    Some(finding("a start-up taint").next_step(step))
}
