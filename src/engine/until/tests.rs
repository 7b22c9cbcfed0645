//! The loop on tokio's paused clock, so that nothing here sleeps.

use super::*;
use crate::engine::options::Live;
use crate::engine::{Setup, State};
use tokio::time::{Instant, advance, sleep};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn context(deadline: u64) -> Context {
    let live: Live = crate::testing::options(&format!("--timeout {deadline}"));
    Context::new(
        Setup::new("wait", "", &live),
        Instant::now(),
        Default::default(),
        Default::default(),
    )
}

/// To the process, a suspension is a jump of the clock.
fn suspend_after(delay: Duration, length: u64) {
    tokio::spawn(async move {
        sleep(delay).await;
        advance(seconds(length)).await;
    });
}

/// Always healthy. Each reading takes this long, and its facts are the series that a Lease would fall in.
struct Healthy(Duration);

impl Stage for Healthy {
    type Snapshot = u64;
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<u64, Fault> {
        let series = cx.sample(async { Ok(Vec::new()) }).await?.series;
        sleep(self.0).await;
        Ok(series)
    }

    fn judge(&self, _: &u64, out: &mut Assessment) {
        out.add(Check::Condition.pass("it", "fine"))
    }
}

/// When a hold of 15 s is over, and the last reading's series.
async fn passes_at(reading_takes: u64, suspension: Option<(u64, u64)>) -> (u64, u64) {
    let cx = context(300);
    if let Some((at, length)) = suspension {
        suspend_after(seconds(at) + POLL / 4, length);
    }
    let passed = cx.wait_for(Healthy(seconds(reading_takes)), seconds(15)).passed().await;
    (cx.now().as_secs(), *passed.unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_suspension_of_any_length_starts_the_hold_and_the_leases_again() {
    assert_eq!(passes_at(0, None).await, (15, 0));
    for length in [3, 5, 8, 13, 60] {
        assert_eq!(
            passes_at(0, Some((4, length))).await,
            (4 + length + 15, 1),
            "in a pause"
        );
        assert_eq!(
            passes_at(4, Some((6, length))).await,
            ((6 + length).max(9) + 15 + 4, 1),
            "in a reading"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn slow_answers_are_watched_time() {
    // The hold runs from 12 to 27, and the first reading that begins after it runs from 38 to 50.
    assert_eq!(passes_at(12, None).await, (50, 0));
}

#[tokio::test(start_paused = true)]
async fn a_reading_that_hangs_ends_at_the_deadline() {
    let cx = context(7);
    assert!(cx.until(Healthy(seconds(1000))).await.is_err());
    assert_eq!(cx.now(), seconds(7));
    assert_eq!(
        cx.conclude(&crate::engine::Ending::Failed, None)[0].state,
        State::Unknown
    );
}

#[tokio::test(start_paused = true)]
async fn an_overdue_reading_is_not_offered_and_no_write_follows_a_suspension() {
    let cx = context(300);
    suspend_after(seconds(1), 5);
    let mut waiting = cx.wait_for(Healthy(seconds(2)), Duration::ZERO);
    assert!(waiting.next().await.unwrap().is_none());
    let passed = waiting.passed().await.unwrap();
    advance(seconds(5)).await;
    let write = Write::new(Check::Api, "test", "done");
    assert!(cx.act(&passed, write, "", async { Ok(()) }).await.is_err());
    assert!(cx.journal.is_empty());
}
