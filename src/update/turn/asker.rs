//! Turns: who holds one, and what a node that asks for one does next.
//!
//! A node writes its turn, and only then lists the others. So of any nodes that go, the last to write has seen all.

/// What one reading shows: a list of the Nodes, and after it this node's own.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// The budget and quorum hold, and the list shows this node's turn if it holds one.
    pub is_clear: bool,
    pub holds_turn: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Wait,
    Write,
    Withdraw,
    Go,
}

/// One run's part in the protocol.
#[derive(Clone, Debug, Default)]
pub struct Asker {
    has_written: bool,
    /// A withdrawal that was sent may yet arrive, so that turn can never be gone on.
    is_withdrawing: bool,
}

impl Asker {
    pub fn next(&mut self, view: View) -> Move {
        self.is_withdrawing = view.holds_turn && (self.is_withdrawing || (self.has_written && !view.is_clear));
        match view {
            _ if self.is_withdrawing => Move::Withdraw,
            // An earlier run's turn stays: that run may have gone on it.
            View { is_clear: false, .. } => Move::Wait,
            View { holds_turn: true, .. } => Move::Go,
            View { holds_turn: false, .. } => Move::Write,
        }
    }

    /// After a write that was not refused. A turn that is there after a refused one is another run's.
    pub fn may_have_written(&mut self) {
        self.has_written = true;
    }
}
