//! `--api-ready`: the API server's own `/readyz`.

use crate::engine::{Check, Finding, State};
use crate::fault::Fault;
use crate::text;

/// `readyz` holds the names of the failing checks.
pub fn judge(readyz: &Result<Vec<String>, Fault>) -> Finding {
    let finding = |state: State, detail: &str| Finding::new(Check::ApiReady, "/readyz", state, detail);
    match readyz {
        Err(fault) => Finding::unseen(Check::ApiReady, "/readyz", fault),
        Ok(failing) if failing.is_empty() => finding(State::Pass, "ok"),
        Ok(failing) => finding(State::Fail, &format!("failing: {}", failing.join(", ")))
            .brief(format!(
                "the API server is not ready ({})",
                text::some_of(failing, ", ")
            ))
            .next_step("read the API server's log"),
    }
}
