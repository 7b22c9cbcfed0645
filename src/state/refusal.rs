//! Why a step may not be taken, and the words for that.

use super::record::{SIZE_LIMIT, Unreadable};
use crate::engine::{Check, Finding};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// By a newer run, or by a hand-back that is not this run's.
    Overtaken,
    OtherOwner(Option<String>),
    /// The name was only guessed, and the Node of that name is not this machine's.
    OtherMachine(String),
    HaltedByDrain,
    /// It is not down, and holds a turn on which it has not halted, so it may be about to stop.
    MayBeStopping,
    Unreadable(Unreadable),
    /// The size that the record would have.
    TooLarge(usize),
}

impl Refusal {
    pub fn finding(&self) -> Finding {
        let failure = |detail: &str, step: &str| Check::Record.fail("record", detail).next_step(step);
        match self {
            Self::Overtaken => {
                let what = "its record was removed or taken over";
                let detail = format!("{what} by reset, park or another run, so this run writes nothing more");
                failure(&detail, "find out who else is updating this node").brief(format!("{what} by another run"))
            }
            Self::OtherOwner(owner) => {
                let flag = owner.as_ref().map(|name| format!("--owner {}", text::shell_word(name)));
                let flag = flag.unwrap_or("no --owner".into());
                failure(
                    &format!("an update is under way that was begun with {flag}, and the node is left to it"),
                    "if nothing will finish that update, run node-gate post-start with no --owner",
                )
            }
            Self::OtherMachine(node) => {
                let detail = "its name was guessed from the host name, \
                    but it has neither this machine's bootID nor an address of it";
                let step = format!(
                    "give --node with this machine's name in kubectl get nodes; if that Node is meant, --node {}",
                    text::shell_word(node)
                );
                let finding = Check::Registration.fail("Node", detail).next_step(step);
                finding.brief("the Node of this host name is another machine's")
            }
            Self::HaltedByDrain => failure(
                "its drain halted, since the pods that it moved did not come back elsewhere",
                "mend the node that its halt names, and repeat the same pre-stop here; or run node-gate reset",
            ),
            Self::MayBeStopping => failure(
                "it is not down, and has not halted since it took its turn, so it may be about to stop",
                "let its update finish; if nothing will finish it, run node-gate post-start there, which frees the turn \
                 or halts; if it has only just died, run this again in 15s",
            ),
            Self::Unreadable(why) => {
                let (what, other_way) = match why {
                    Unreadable::Damaged => ("is damaged".into(), ""),
                    Unreadable::Later(version) => (
                        format!("is of version {version}, from a later node-gate"),
                        "use that release, or ",
                    ),
                };
                let step = format!("{other_way}run node-gate reset, which removes the record");
                failure(&format!("its record {what}"), &step)
                    .brief(format!("its record {what}; node-gate reset removes it"))
            }
            Self::TooLarge(size) => failure(
                &format!(
                    "the record would take {size} bytes, past the limit of {} KiB",
                    SIZE_LIMIT >> 10
                ),
                "it lists the node's pods and resources; try --ignore-workloads, or use node-gate wait here",
            ),
        }
    }
}
