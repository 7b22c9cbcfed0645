//! The loop's clock, and the ticks by which it notices time that nobody watched.

use futures_util::future::LocalBoxFuture;
use std::cell::Cell;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(500);

/// A longer gap between two ticks means that the process was suspended or starved. A slow server leaves none.
const LONGEST_GAP: Duration = Duration::from_millis(2500);

/// Times are counted from the start of the process.
pub trait Clock {
    fn now(&self) -> Duration;
    fn sleep_until(&self, time: Duration) -> LocalBoxFuture<'_, ()>;
}

pub struct SystemClock(pub tokio::time::Instant);

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, time: Duration) -> LocalBoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep_until(self.0 + time))
    }
}

pub struct Ticker {
    clock: Box<dyn Clock>,
    last_tick: Cell<Duration>,
    gaps: Cell<u64>,
}

impl Ticker {
    pub fn new(clock: Box<dyn Clock>) -> Self {
        Self {
            last_tick: clock.now().into(),
            clock,
            gaps: Cell::new(0),
        }
    }

    pub fn now(&self) -> Duration {
        let now = self.clock.now();
        if now.saturating_sub(self.last_tick.replace(now)) > LONGEST_GAP {
            self.gaps.update(|gaps| gaps + 1);
        }
        now
    }

    /// How many gaps there have been, up to this moment.
    pub fn gaps(&self) -> u64 {
        self.now();
        self.gaps.get()
    }

    /// Runs `work` while ticking. `None` if `limit` comes first.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.sleep_until(limit) => None,
            result = work => Some(result),
        }
    }

    async fn sleep_until(&self, time: Duration) {
        while let Some(left) = time.checked_sub(self.now()).filter(|left| !left.is_zero()) {
            self.clock.sleep_until(time - left.saturating_sub(TICK)).await;
        }
    }
}
