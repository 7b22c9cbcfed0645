//! How soon the server may be asked again.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;
use tokio::time::Instant;

/// What a node that waits with default flags may ask of the server.
const REQUESTS_A_SECOND: usize = 3;

/// The longest pause for costly lists: one Lease renewal period, so that none is missed for long.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Further pages that may be asked for at once. 5,000 Nodes and their Leases take 33.
const PAGE_BURST: u32 = 50;

const PAGE_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Pace {
    not_before: Cell<Option<Instant>>,
    /// When the latest requests were sent, newest first.
    sent: RefCell<VecDeque<Instant>>,
    sent_this_round: Cell<usize>,
    listing_this_round: Cell<Duration>,
    /// When the pages asked for so far will have been paid for, at one an interval.
    pages_paid: Cell<Option<Instant>>,
}

impl Pace {
    pub(super) fn begin_round(&self) {
        self.sent_this_round.take();
        self.listing_this_round.take();
    }

    pub(super) fn count_request(&self) {
        self.sent_this_round.update(|count| count + 1);
        let mut sent = self.sent.borrow_mut();
        sent.push_front(Instant::now());
        sent.truncate(REQUESTS_A_SECOND);
    }

    pub(super) fn count_listing(&self, time: Duration) {
        self.listing_this_round.update(|total| total + time);
    }

    pub(super) fn rest_for(&self, time: Duration) {
        self.not_before.update(|known| known.max(Some(Instant::now() + time)));
    }

    /// Keeps a server that pages for ever from being flooded.
    pub(super) async fn next_page(&self) {
        let now = Instant::now();
        let paid = self.pages_paid.get().map_or(now, |paid| paid.max(now)) + PAGE_INTERVAL;
        self.pages_paid.set(Some(paid));
        if let Some(delay) = (paid - now).checked_sub(PAGE_INTERVAL * PAGE_BURST) {
            tokio::time::sleep(delay).await;
        }
    }

    /// What is left of the server's Retry-After.
    pub fn rest(&self) -> Duration {
        self.not_before
            .get()
            .map_or(Duration::ZERO, |time| time - Instant::now())
    }

    /// The pause after which this round's lists have taken a fifth of the time, so that the gate keeps no server busy.
    pub fn cost(&self) -> Duration {
        (self.listing_this_round.get() * 4).min(LONGEST_PAUSE)
    }

    /// How long until this many more requests fit within the rate.
    pub fn wait_for(&self, requests: usize) -> Duration {
        let in_the_way = self
            .sent
            .borrow()
            .get(REQUESTS_A_SECOND.saturating_sub(requests))
            .copied();
        in_the_way
            .map_or(Duration::ZERO, |sent| sent + Duration::from_secs(1) - Instant::now())
            .max(self.rest())
    }

    pub fn requests_this_round(&self) -> usize {
        self.sent_this_round.get()
    }
}
