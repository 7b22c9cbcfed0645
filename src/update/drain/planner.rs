//! What the rules of a drain go by. `floors`, `obstacles`, `order` and `surges` each add their own.

use super::moves::Standings;
use super::options::Request;
use super::snapshot::Snapshot;

pub struct Planner<'a> {
    pub request: Request<'a>,
    pub snapshot: &'a Snapshot,
    pub standings: &'a Standings,
}
