//! `--api-ready`: the API server's own `/readyz`.

use crate::finding::{Assessment, Finding, State};
use crate::policy::Policy;
use crate::snapshot::Snapshot;
use crate::text;

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    if !policy.api_ready {
        return;
    }
    out.add(match &snapshot.readyz {
        Err(fault) => Finding::unseen("api-ready", "/readyz", fault),
        Ok(failing) if failing.is_empty() => Finding::new("api-ready", "/readyz", State::Pass, "ok"),
        Ok(failing) => Finding::new("api-ready", "/readyz", State::Fail, format!("failing: {}", failing.join(", ")))
            .brief(format!("the API server is not ready ({})", text::some_of(failing, ", ")))
            .next_step("read the API server's log"),
    });
}
