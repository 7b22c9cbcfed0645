//! The loop on a clock that jumps, so that nothing here sleeps.

use super::super::clock::Clock;
use super::super::context::Setup;
use super::*;
use crate::finding::State;
use crate::journal::Write;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::cell::Cell;
use std::rc::Rc;
use std::task::{Poll, Waker};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[derive(Clone, Default)]
struct FakeClock {
    now: Rc<Cell<Duration>>,
    /// The process is suspended at the first time, for the second.
    suspension: Rc<Cell<Option<(Duration, Duration)>>>,
}

impl FakeClock {
    fn advance(&self) {
        self.now.update(|now| now + Duration::from_millis(100));
        if let Some((_, length)) = self.suspension.get().filter(|(at, _)| *at <= self.now.get()) {
            self.suspension.take();
            self.now.update(|now| now + length);
        }
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            match work.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => return result,
                Poll::Pending => self.advance(),
            }
        }
    }

    fn context(&self, deadline: u64) -> Context {
        let setup = Setup {
            deadline: seconds(deadline),
            ..Setup::default()
        };
        Context::new(setup, Box::new(self.clone()), Default::default())
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        self.now.get()
    }

    fn sleep_until(&self, time: Duration) -> LocalBoxFuture<'_, ()> {
        std::future::poll_fn(move |_| {
            if self.now() >= time {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .boxed_local()
    }
}

/// Always healthy. Each reading takes this long, and its facts are the series that a Lease would fall in.
struct Healthy(FakeClock, Duration);

impl Stage for Healthy {
    type Facts = u64;

    async fn read(&mut self, cx: &Context) -> Result<u64, Fault> {
        let series = cx.sample(async { Ok(Vec::new()) }).await?.series;
        self.0.sleep_until(self.0.now() + self.1).await;
        Ok(series)
    }

    fn judge(&self, _: &u64) -> Assessment {
        Assessment::of(Finding::new(Check::Condition, "it", State::Pass, "fine"))
    }
}

/// When a hold of 15 s is over, and the last reading's series.
fn passes_at(reading_takes: u64, suspension: Option<(u64, u64)>) -> (u64, u64) {
    let clock = FakeClock::default();
    clock
        .suspension
        .set(suspension.map(|(at, length)| (seconds(at) + POLL / 2, seconds(length))));
    let cx = clock.context(300);
    let passed = clock.run(
        cx.wait_for(Healthy(clock.clone(), seconds(reading_takes)), seconds(15))
            .passed(),
    );
    (clock.now().as_secs(), **passed.unwrap())
}

#[test]
fn a_suspension_of_any_length_starts_the_hold_and_the_leases_again() {
    assert_eq!(passes_at(0, None), (15, 0));
    for length in [3, 5, 8, 13, 60] {
        assert_eq!(passes_at(0, Some((4, length))), (4 + length + 15, 1), "in a pause");
        assert_eq!(
            passes_at(4, Some((6, length))),
            ((6 + length).max(9) + 15 + 4, 1),
            "in a reading"
        );
    }
}

#[test]
fn slow_answers_are_watched_time() {
    // The hold runs from 12 to 27, and the first reading that begins after it runs from 38 to 50.
    assert_eq!(passes_at(12, None), (50, 0));
}

#[test]
fn a_reading_that_hangs_ends_at_the_deadline() {
    let clock = FakeClock::default();
    let cx = clock.context(7);
    assert!(clock.run(cx.until(Healthy(clock.clone(), seconds(1000)))).is_err());
    assert_eq!(clock.now(), seconds(7));
    assert_eq!(cx.conclude(false, false)[0].state, State::Unknown);
}

#[test]
fn an_overdue_reading_is_not_offered_and_no_write_follows_a_suspension() {
    let clock = FakeClock::default();
    clock.suspension.set(Some((seconds(1), seconds(5))));
    let cx = clock.context(300);
    let mut waiting = cx.wait_for(Healthy(clock.clone(), seconds(2)), Duration::ZERO);
    assert!(clock.run(waiting.next()).unwrap().is_none());
    let passed = clock.run(waiting.passed()).unwrap();
    clock.now.update(|now| now + seconds(5));
    assert!(
        clock
            .run(cx.act(&passed, Write::Deletion, "", async { Ok(()) }))
            .is_err()
    );
    assert!(cx.journal.is_empty());
}
