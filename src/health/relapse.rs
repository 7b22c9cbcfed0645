//! What a node has lost since its last pass, and whether that began soon enough to be its update's doing.
//!
//! No node can write on another, so nothing notes when a fault began. It is told from the Node and its pods alone.

use super::conditions;
use super::pods::Trouble;
use super::readiness::{LONGEST_START, seems_to_work};
use super::rules::Rules;
use crate::api::object::node::amount;
use crate::api::{Node, Pod, timestamp};
use crate::state::{LastPass, RECENT};
use crate::text;
use std::time::{Duration, SystemTime};

/// Twice the longest pause that a kubelet makes between two starts of a container.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(600);

fn is_within_hour(pass: &LastPass, time: Option<SystemTime>) -> bool {
    time.is_some_and(|time| pass.was_recent_at(time))
}

/// The first condition that has turned bad within the hour, in brief.
pub fn bad_condition(pass: &LastPass, node: &Node, rules: &Rules, now: SystemTime) -> Option<String> {
    let mut findings = Vec::new();
    conditions::judge(rules, node, now, &mut findings);
    let began_in_time = |kind: &str| {
        let mut changes = node
            .conditions
            .iter()
            .filter(|it| it.is(kind))
            .map(|it| timestamp(&it.last_transition_time));
        changes.any(|time| time >= timestamp(&pass.time) && is_within_hour(pass, time))
    };
    Some(
        findings
            .into_iter()
            .find(|it| it.blocks() && began_in_time(&it.subject))?
            .brief,
    )
}

/// Whether the node's devices may have gone on purpose, with their plugin. `pods` are all of the node's.
pub fn has_lost_a_daemon_set(pass: &LastPass, pods: &[Pod]) -> bool {
    let is_here = |set: &String| pods.iter().any(|pod| pod.daemon_set().as_ref() == Some(set));
    !pass.daemon_sets.iter().all(is_here)
}

pub fn lost_devices(pass: &LastPass, node: &Node) -> Option<String> {
    pass.resources.iter().find_map(|(name, before)| {
        let after = node.allocatable_of(name);
        let [name, shown_after, shown_before] = [name, after, before].map(text::quote);
        (amount(after) < amount(before))
            .then(|| format!("{name} has {shown_after} allocatable, down from {shown_before}"))
    })
}

/// Each of the pass's DaemonSets whose pod fails, and may have begun to within the hour, with why in brief.
pub fn failing_daemon_sets(pass: &LastPass, pods: &[Pod], now: SystemTime) -> Vec<(String, String)> {
    let passed = timestamp(&pass.time).unwrap_or(now);
    let failure = |pod: &Pod| {
        let set = pod
            .daemon_set()
            .filter(|set| pass.daemon_sets.contains(set) && pod.is_live())?;
        let changed = timestamp(&pod.ready.last_transition_time);
        let fails = if pod.is_ready() {
            pod.has_restarted() && changed >= Some(passed) && !seems_to_work(pod, now)
        } else {
            pod.error().is_some()
                || pod.ready.age(now) >= Some(LONGEST_START)
                || (pod.has_restarted() && pod.last_run() < Some(LONGEST_START))
        };
        // A crash loop keeps only its latest run, but its restarts say how long it can have lasted.
        let restarts = pod.containers.iter().map(|it| it.restart_count).max().unwrap_or(0);
        let each = LONGEST_BACK_OFF + pod.last_run().unwrap_or_default().min(RECENT);
        let looping_for = each.saturating_mul(restarts.try_into().unwrap_or(u32::MAX));
        let earliest = changed.unwrap_or(now).checked_sub(looping_for).unwrap_or(passed);
        let reason = if pod.is_ready() {
            " (restarted)".into()
        } else {
            Trouble::of(pod, now).reason
        };
        let why = format!("daemonset/{} fails{reason}", text::quote(&set));
        (fails && is_within_hour(pass, Some(earliest).max(pod.created))).then_some((set, why))
    };
    pods.iter().filter_map(failure).collect()
}
