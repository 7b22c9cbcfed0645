//! `--api-ready`: the API server's own `/readyz`.

use crate::engine::{Check, Finding};
use crate::fault::Fault;
use crate::text;

/// `readyz` holds the names of the failing checks.
pub fn judge(readyz: &Result<Vec<String>, Fault>) -> Finding {
    match readyz {
        Err(fault) => Check::ApiReady.unseen("/readyz", fault),
        Ok(failing) if failing.is_empty() => Check::ApiReady.pass("/readyz", "ok"),
        Ok(failing) => Check::ApiReady
            .fail("/readyz", format!("failing: {}", failing.join(", ")))
            .brief(format!(
                "the API server is not ready ({})",
                text::some_of(failing, ", ")
            ))
            .next_step("read the API server's log"),
    }
}
