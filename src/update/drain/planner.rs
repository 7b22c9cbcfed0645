//! What the rules of a drain go by. `floors`, `obstacles`, `order` and `surges` each add their own.

use super::moves::{self, Standings};
use super::options::Request;
use super::snapshot::Snapshot;

pub struct Planner<'a> {
    pub request: Request<'a>,
    pub snapshot: &'a Snapshot,
    pub standings: Standings,
}

impl<'a> Planner<'a> {
    pub fn new(request: Request<'a>, snapshot: &'a Snapshot) -> Self {
        Self {
            request,
            snapshot,
            standings: moves::standings(request, snapshot),
        }
    }
}
