//! The halt's annotation: the time, a space, and the summary of the `post-start` or the drain that failed.

use crate::api::timestamp;
use crate::text;
use std::time::SystemTime;

pub fn halt_text(now: SystemTime, summary: &str) -> String {
    format!("{} {}", text::time(now), text::clean(summary))
}

/// One that somebody wrote by hand may have no time.
pub fn halt_time_and_reason(halt: &str) -> (Option<&str>, &str) {
    match halt.split_once(' ') {
        Some((time, reason)) if timestamp(time).is_some() => (Some(time), reason),
        _ => (None, halt),
    }
}

/// A node that fails again has the new reason, and has been halted since the first time.
pub(super) fn renewed(standing: Option<&str>, new: &str) -> String {
    match standing.and_then(|standing| halt_time_and_reason(standing).0) {
        Some(time) => format!("{time} {}", halt_time_and_reason(new).1),
        None => new.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_halt_that_stands_keeps_its_time() {
        let (first, second) = ("2026-01-01T00:00:00Z no GPU", "2026-01-02T00:00:00Z no DNS");
        assert_eq!(super::renewed(Some(first), second), "2026-01-01T00:00:00Z no DNS");
        assert_eq!(super::renewed(Some("by hand"), second), second);
    }
}
