//! The kinds of write around an update, and the report's words for them.

use crate::engine::{Check, Finding, State, Write};
use crate::fault::{Fault, Kind};

const RESET: &str = "the node may keep our cordon, turn and record; to remove them, run node-gate reset";

pub const TURN: Write = Write::new(Check::Turn, "turn", "written");
pub const WITHDRAWAL: Write = Write::new(
    Check::Turn,
    "withdrawal",
    "the turn was given up, since it was not granted",
);
pub const RECORD: Write = Write::new(Check::Record, "record", "written");
pub const CORDON: Write = Write::new(Check::Cordon, "cordon", "set");
pub const LIFT: Write = Write::new(
    Check::Cordon,
    "uncordon",
    "lifted for the comparison, since DNS has no ready endpoint",
);
pub const DISOWN: Write = Write::new(
    Check::Cordon,
    "record",
    "somebody else has cordoned the node, so the cordon is theirs",
);
pub const EVICTION: Write = Write::new(Check::Drain, "evictions", "evicted");
pub const CANARY: Write = Write::new(Check::Canary, "canary", "deleted");
pub const HAND_BACK: Write = Write::new(Check::Record, "hand-back", "removed").or_else(RESET);
pub const FENCE: Write = Write::new(
    Check::Record,
    "fence",
    "the Node was touched, so that an unconfirmed write can no longer arrive",
);
pub const UNDO: Write = Write::new(
    Check::Record,
    "undo",
    "this run's cordon, turn and record were taken back",
)
.or_else(RESET);
pub const HALT: Write = Write::new(
    Check::Halt,
    "halt",
    "noted on the Node, until a post-start passes or node-gate reset is run",
);
pub const EVENT: Write = Write::new(Check::Event, "event", "posted");

/// The finding that blocks while a write fails.
pub fn failure(write: Write, fault: &Fault) -> Finding {
    let finding = write.failure(fault);
    match write {
        // The node was seen, and it stays out of the rollout.
        HAND_BACK => Finding {
            state: State::Fail,
            ..finding.brief(format!("cannot hand back: {}", fault.cause))
        },
        // This is no blindness that a hook could let pass: the node has not got its turn, or cannot be drained.
        TURN | CORDON if fault.is_denial() || fault.kind == Kind::Refused => Finding {
            state: State::Fail,
            ..finding
        },
        _ => finding,
    }
}
