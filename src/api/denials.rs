//! The one rule for when a 403 is believed. An API server that is starting denies everything for a moment.

use super::Operation;
use crate::fault::{Fault, Kind};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::time::Instant;

/// Just below the pause between two readings, so that a denial is believed at the second.
const BELIEVED_AFTER: Duration = Duration::from_millis(800);

/// Since when each permission has been denied, with no other answer in between.
#[derive(Default)]
pub struct Denials(RefCell<BTreeMap<String, Instant>>);

impl Denials {
    /// Takes in the outcome of a request, and marks a denial that has lasted.
    pub fn follow(&self, operation: Operation<'_>, fault: Option<&mut Fault>) {
        let mut denied_since = self.0.borrow_mut();
        if let Some(Kind::Denied { is_lasting, .. }) = fault.map(|fault| &mut fault.kind) {
            let since = denied_since.entry(operation.permission()).or_insert_with(Instant::now);
            *is_lasting = since.elapsed() >= BELIEVED_AFTER;
        } else if !denied_since.is_empty() {
            denied_since.remove(&operation.permission());
        }
    }
}
