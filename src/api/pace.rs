//! How soon the server may be asked again. Every limit on the rate of requests is kept here.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

/// The longest pause for costly lists: one Lease renewal period, so that none is missed for long.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Further pages that may be asked for at once. 5,000 Nodes and their Leases take 33.
const PAGE_BURST: u32 = 50;

/// A 429 now and then holds up only what that request was for.
const MOST_TURNED_AWAY: u32 = 3;

const PAGE_INTERVAL: Duration = Duration::from_millis(200);

/// At most so many reads within any period of this length.
#[derive(Clone, Copy)]
pub struct ReadLimit {
    pub reads: usize,
    pub period: Duration,
}

impl ReadLimit {
    pub const fn a_second(reads: usize) -> Self {
        Self {
            reads,
            period: Duration::from_secs(1),
        }
    }
}

#[derive(Default)]
pub struct Pace {
    limit: Cell<Option<ReadLimit>>,
    /// When the latest reads were sent, or are to be, newest first.
    reads: RefCell<VecDeque<Instant>>,
    /// The end of the server's Retry-After.
    not_before: Cell<Option<Instant>>,
    /// How many requests in a row the server has turned away.
    turned_away: Cell<u32>,
    was_turned_away_this_round: Cell<bool>,
    listing_this_round: Cell<Duration>,
    /// When the pages asked for so far will have been paid for, at one an interval.
    pages_paid: Cell<Option<Instant>>,
}

impl Pace {
    /// More than any limit allows in its period.
    const READS_KEPT: usize = 256;

    pub(super) fn begin_round(&self, limit: Option<ReadLimit>) {
        self.limit.set(limit);
        self.listing_this_round.take();
        self.was_turned_away_this_round.take();
    }

    /// Waits until one more read fits the limit.
    pub(super) async fn admit_read(&self) {
        let now = Instant::now();
        let fits_from = |limit: ReadLimit| Some(*self.reads.borrow().get(limit.reads - 1)? + limit.period);
        let slot = self.limit.get().and_then(fits_from).map_or(now, |slot| slot.max(now));
        self.reads.borrow_mut().push_front(slot);
        self.reads.borrow_mut().truncate(Self::READS_KEPT);
        if slot > now {
            sleep_until(slot).await;
        }
    }

    /// Keeps a server that pages for ever from being flooded.
    pub(super) async fn admit_further_page(&self) {
        let now = Instant::now();
        let paid = self.pages_paid.get().map_or(now, |paid| paid.max(now)) + PAGE_INTERVAL;
        self.pages_paid.set(Some(paid));
        if let Some(delay) = (paid - now).checked_sub(PAGE_INTERVAL * PAGE_BURST) {
            sleep(delay).await;
        }
    }

    pub(super) fn count_listing(&self, time: Duration) {
        self.listing_this_round.update(|total| total + time);
    }

    /// Returns whether the server has turned away so many in a row that the round should end.
    pub(super) fn note_busy(&self) -> bool {
        self.was_turned_away_this_round.set(true);
        self.turned_away.update(|count| count + 1);
        self.turned_away.get() >= MOST_TURNED_AWAY
    }

    /// Whether this round lacks only what a server that is not overloaded has turned away.
    pub fn is_worth_repeating_soon(&self) -> bool {
        self.was_turned_away_this_round.get() && self.turned_away.get() < MOST_TURNED_AWAY
    }

    /// A server that answers again needs no rest.
    pub(super) fn note_answer(&self) {
        if (1..MOST_TURNED_AWAY).contains(&self.turned_away.take()) {
            self.not_before.take();
        }
    }

    pub(super) fn note_retry_after(&self, time: Duration) {
        self.not_before.update(|known| known.max(Some(Instant::now() + time)));
    }

    /// What is left of the server's Retry-After.
    pub fn retry_after(&self) -> Duration {
        self.not_before
            .get()
            .map_or(Duration::ZERO, |time| time - Instant::now())
    }

    /// How long this round's lists took.
    pub fn time_listing(&self) -> Duration {
        self.listing_this_round.get().min(LONGEST_PAUSE)
    }

    /// Four times as long as that, so that the gate keeps no server busy.
    pub fn pause_for_lists(&self) -> Duration {
        (self.time_listing() * 4).min(LONGEST_PAUSE)
    }
}
