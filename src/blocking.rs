//! Keeps calls that can hang off the thread that watches the deadline.

use crate::fault::Fault;
use std::time::Duration;

/// A local file that takes longer is on a dead mount or a stuck pipe.
const LIMIT: Duration = Duration::from_secs(5);

/// Runs `work` on a thread of its own, and leaves it behind if it hangs.
///
/// `spawn_blocking` was rejected: it panics on a node that has run out of process ids.
pub async fn run<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Fault> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(work()).is_ok())
        .map_err(|error| Fault::new(format!("cannot start a thread for {what}: {error}")))?;
    match tokio::time::timeout(LIMIT, receiver).await {
        Ok(Ok(result)) => Ok(result),
        _ => Err(Fault::new(format!("{what} did not end within {}s", LIMIT.as_secs()))),
    }
}
