//! The ticks by which the loop notices time that nobody watched.

use std::cell::Cell;
use std::time::Duration;
use tokio::time::Instant;

const TICK: Duration = Duration::from_millis(500);

/// A longer gap between two ticks means that the process was suspended or starved. A slow server leaves none.
const LONGEST_GAP: Duration = Duration::from_millis(2500);

/// Times are counted from the start of the process.
pub struct Ticker {
    began: Instant,
    last_tick: Cell<Duration>,
    gaps: Cell<u64>,
}

impl Ticker {
    pub fn new(began: Instant) -> Self {
        Self {
            last_tick: began.elapsed().into(),
            began,
            gaps: Cell::new(0),
        }
    }

    pub fn now(&self) -> Duration {
        let now = self.began.elapsed();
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

    pub async fn sleep_until(&self, time: Duration) {
        while let Some(left) = time.checked_sub(self.now()).filter(|left| !left.is_zero()) {
            tokio::time::sleep_until(self.began + time - left.saturating_sub(TICK)).await;
        }
    }
}
