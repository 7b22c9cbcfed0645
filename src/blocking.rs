//! Keeps calls that can hang off the thread that watches the deadline.

use crate::fault::Fault;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::{Semaphore, oneshot};

/// A local file that takes longer is on a dead mount or a stuck pipe.
const LIMIT: Duration = Duration::from_secs(5);

/// One that hangs for good leaves room for another try, and no more can pile up.
const THREADS_PER_JOB: usize = 2;

static FREE_THREADS: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());

/// Runs `work` on a thread of its own, and leaves it behind if it hangs. Calls with the same `job` share their threads.
///
/// tokio's `spawn_blocking` panics on a node that has run out of process ids, and the runtime waits for it at the exit.
pub async fn run<T: Send + 'static>(job: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Fault> {
    let (sender, receiver) = oneshot::channel();
    let finished = async {
        start(job, Box::new(move || _ = sender.send(work()))).await?;
        receiver.await.map_err(|_| Fault::new(format!("{job} was cut short")))
    };
    match tokio::time::timeout(LIMIT, finished).await {
        Ok(result) => result,
        Err(_) => Err(Fault::new(format!("{job} did not end within {}s", LIMIT.as_secs()))),
    }
}

/// Not generic, so that the code to start a thread is in the binary once.
async fn start(job: &str, work: Box<dyn FnOnce() + Send>) -> Result<(), Fault> {
    let permit = free_threads(job).acquire_owned().await;
    let thread = std::thread::Builder::new().spawn(move || {
        work();
        drop(permit);
    });
    match thread {
        Ok(_) => Ok(()),
        Err(error) => Err(Fault::new(format!("cannot start a thread for {job}: {error}"))),
    }
}

fn free_threads(job: &str) -> Arc<Semaphore> {
    let mut jobs = FREE_THREADS.lock().unwrap_or_else(PoisonError::into_inner);
    let threads = jobs.entry(job.to_owned());
    threads
        .or_insert_with(|| Arc::new(Semaphore::new(THREADS_PER_JOB)))
        .clone()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::RwLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[tokio::test]
    #[allow(clippy::await_holding_lock, reason = "the lock is what makes the work hang")]
    async fn work_that_hangs_neither_piles_up_nor_holds_up_another_job() {
        static DEAD_MOUNT: RwLock<()> = RwLock::new(());
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let read = || {
            STARTED.fetch_add(1, Ordering::SeqCst);
            drop(DEAD_MOUNT.read());
        };
        let outage = DEAD_MOUNT.write();
        for result in futures_util::future::join_all([(); 10].map(|()| run("reading", read))).await {
            assert_eq!(result, Err(Fault::new("reading did not end within 5s")));
        }
        assert_eq!(STARTED.load(Ordering::SeqCst), THREADS_PER_JOB);
        assert_eq!(run("adding", || 1 + 1).await, Ok(2));
        drop(outage);
        assert_eq!(run("reading", read).await, Ok(()));
    }
}
