//! Something that a command waits for.

use super::{Assessment, Context};
use crate::api::ReadLimit;
use crate::fault::Fault;

/// Each reading takes a snapshot, and only then judges it.
pub trait Stage {
    type Snapshot;

    /// What the command should do about a snapshot.
    type Plan;

    /// It holds from the second reading on, so that a run which passes at once is not slowed.
    const READ_LIMIT: Option<ReadLimit> = None;

    /// What could not be seen, when a whole reading fails.
    fn subject(&self) -> &'static str {
        "Node"
    }

    async fn read(&mut self, cx: &Context) -> Result<Self::Snapshot, Fault>;

    fn judge(&self, snapshot: &Self::Snapshot, out: &mut Assessment) -> Self::Plan;

    /// Ends when the next reading may come early. It may never end.
    async fn change(&mut self, _cx: &Context) {
        std::future::pending().await
    }
}

/// A stage that is no more than its two functions.
pub fn stage<T, P>(
    subject: &'static str,
    read: impl AsyncFnMut() -> Result<T, Fault>,
    judge: impl Fn(&T, &mut Assessment) -> P,
) -> impl Stage<Snapshot = T, Plan = P> {
    Functions(subject, read, judge)
}

struct Functions<R, J>(&'static str, R, J);

impl<T, P, R: AsyncFnMut() -> Result<T, Fault>, J: Fn(&T, &mut Assessment) -> P> Stage for Functions<R, J> {
    type Snapshot = T;
    type Plan = P;

    fn subject(&self) -> &'static str {
        self.0
    }

    async fn read(&mut self, _: &Context) -> Result<T, Fault> {
        self.1().await
    }

    fn judge(&self, snapshot: &T, out: &mut Assessment) -> P {
        self.2(snapshot, out)
    }
}

/// A part of a reading that is made only if it was asked for.
pub async fn only_if<T>(is_wanted: bool, read: impl Future<Output = T>) -> Option<T> {
    if is_wanted { Some(read.await) } else { None }
}
