//! What is said of the record itself.

use crate::api::ago;
use crate::engine::{Check, Finding, State};
use crate::state::{Baseline, Record, SIZE_LIMIT, Unreadable};
use crate::text;
use std::time::SystemTime;

fn finding(state: State, detail: impl AsRef<str>) -> Finding {
    Finding::new(Check::Record, "record", state, detail)
}

pub fn unreadable(why: Unreadable) -> Finding {
    let (what, other_way) = match why {
        Unreadable::Damaged => ("is damaged".into(), ""),
        Unreadable::Later(version) => (
            format!("is of version {version}, from a later node-gate"),
            "use that release, or ",
        ),
    };
    finding(State::Fail, format!("its record {what}"))
        .brief(format!("its record {what}; node-gate reset removes it"))
        .next_step(format!(
            "{other_way}run node-gate reset, which removes the record and leaves any cordon"
        ))
}

pub fn none() -> Finding {
    finding(State::Note, "none, so nothing is compared").next_step("run node-gate pre-stop before the next update")
}

pub fn compared(baseline: &Baseline, now: SystemTime) -> Finding {
    let detail = format!(
        "compared with what the node had{}: {}",
        ago(&baseline.taken, now),
        contents(baseline)
    );
    Finding::new(Check::Record, "baseline", State::Note, detail)
}

pub fn kept(baseline: &Baseline, now: SystemTime) -> Finding {
    let detail = format!(
        "the one taken{} is kept, since no post-start has passed since",
        ago(&baseline.taken, now)
    );
    Finding::new(Check::Record, "baseline", State::Note, detail)
        .next_step("to take a new one, run node-gate reset first")
}

pub fn too_large(record: &Record) -> Option<Finding> {
    let size = Some(record.greatest_size()).filter(|size| *size > SIZE_LIMIT)?;
    let detail = format!(
        "the record would take {size} bytes, past the limit of {} KiB",
        SIZE_LIMIT >> 10
    );
    Some(
        finding(State::Fail, detail)
            .next_step("it lists DaemonSets, static and critical pods; use node-gate wait on this node"),
    )
}

/// "2 DaemonSets, 1 pod, the Service network, DNS".
pub fn contents(baseline: &Baseline) -> String {
    let counted = [
        (baseline.daemon_sets.len(), "DaemonSet"),
        (baseline.static_pods.len(), "static pod"),
        (baseline.critical_pods.len(), "critical pod"),
        (baseline.resources.len(), "resource"),
        (baseline.drivers.len(), "CSI driver"),
    ];
    let counted = counted
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| text::count(count, noun));
    let probed = [(baseline.service_network, "the Service network"), (baseline.dns, "DNS")];
    let parts: Vec<String> = counted
        .chain(probed.into_iter().filter(|(works, _)| *works).map(|(_, it)| it.into()))
        .collect();
    if parts.is_empty() {
        "its addresses and taints".into()
    } else {
        parts.join(", ")
    }
}
