//! The steps of an update.

use super::last_pass::LastPass;
use super::record::Suspect;
use super::stored_baseline::StoredBaseline;

#[derive(Clone, Debug)]
pub enum Step {
    /// Asks for a turn, at this time. Other nodes count it from here on.
    TakeTurn(String),
    /// A list that showed the turn has also shown that there is room for it.
    ConfirmTurn,
    /// Gives up a turn that was never confirmed. One that was stays, since the node may have gone on it.
    WithdrawTurn,
    Record(Recording),
    /// Sets our cordon again if it has been lifted, so that a bad node stays empty.
    Cordon,
    /// Lifts our cordon before the verdict, for pods that can run nowhere else.
    OpenForPods,
    /// Keeps the record, the turn and our cordon, and notes this text on the Node.
    Halt(String),
    /// For a drain whose replacements fail elsewhere. This node is sound, so it gets its pods back, and keeps its turn.
    HaltDrain(String),
    /// A drain has passed, which ends the halt of an earlier one.
    FinishDrain(Recording),
    /// Lets the others go on without this node. It gives up its turn, and keeps its baseline, halt and cordon.
    Park {
        since: String,
        is_down: bool,
    },
    /// Marks the node, at this time, as one that goes for good. That takes the place of its turn, halt and baseline.
    Leave(String),
    /// Takes back what this run did, and leaves what an earlier run or anybody else did.
    Undo {
        /// Pods that the drain evicted are not back, and the next try has to know of them.
        keeps_baseline: bool,
    },
    /// Removes all that the update has put on the Node. A node that has passed keeps a note of that.
    HandBack(Option<LastPass>),
    /// The same for a node that failed under `--warn-only`, unless a halt or a parking stands. That was not only a trial.
    HandBackAfterWarning,
    /// Removes all that is ours, whichever run or owner it belongs to.
    Reset,
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub baseline: Option<StoredBaseline>,
    /// The same write then cordons the node.
    pub drains: bool,
    pub evicts_dns: bool,
    pub is_leaving: bool,
    /// `None` leaves those that the record has.
    pub suspects: Option<Vec<Suspect>>,
}
