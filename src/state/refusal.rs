//! Why a step may not be taken, and the words for that.

use super::record::{SIZE_LIMIT, Unreadable};
use crate::engine::{Check, Finding, State};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// By a newer run, or by a hand-back that is not this run's.
    Overtaken,
    OtherOwner(Option<String>),
    HaltedByDrain,
    /// It is not down, and holds a turn on which it has not halted, so it may be about to stop.
    MayBeStopping,
    Unreadable(Unreadable),
    /// The size that the record would have.
    TooLarge(usize),
}

impl Refusal {
    pub fn finding(&self) -> Finding {
        match self {
            Self::Overtaken => overtaken(),
            Self::OtherOwner(owner) => other_owner(owner.as_deref()),
            Self::HaltedByDrain => halted_by_drain(),
            Self::MayBeStopping => may_be_stopping(),
            Self::Unreadable(why) => unreadable(*why),
            Self::TooLarge(size) => too_large(*size),
        }
    }
}

fn failure(detail: &str) -> Finding {
    Finding::new(Check::Record, "record", State::Fail, detail)
}

fn overtaken() -> Finding {
    let what = "its record was removed or taken over";
    failure(&format!(
        "{what} by reset, park or another run, so this run writes nothing more"
    ))
    .brief(format!("{what} by another run"))
    .next_step("find out who else is updating this node")
}

fn other_owner(owner: Option<&str>) -> Finding {
    let flag = owner.map_or("no --owner".into(), |name| {
        format!("--owner {}", text::shell_word(name))
    });
    failure(&format!(
        "an update is under way that was begun with {flag}, and the node is left to it"
    ))
    .next_step("if nothing will finish that update, run node-gate post-start with no --owner")
}

fn halted_by_drain() -> Finding {
    failure("its drain halted, since the pods that it moved did not come back elsewhere")
        .next_step("mend the node that its halt names, and repeat the same pre-stop here; or run node-gate reset")
}

fn may_be_stopping() -> Finding {
    failure("it is not down, and has not halted since it took its turn, so it may be about to stop").next_step(
        "let its update finish; if nothing will finish it, run node-gate post-start there, which frees the turn or halts; \
         if it has only just died, run this again in 15s",
    )
}

fn unreadable(why: Unreadable) -> Finding {
    let (what, other_way) = match why {
        Unreadable::Damaged => ("is damaged".into(), ""),
        Unreadable::Later(version) => (
            format!("is of version {version}, from a later node-gate"),
            "use that release, or ",
        ),
    };
    failure(&format!("its record {what}"))
        .brief(format!("its record {what}; node-gate reset removes it"))
        .next_step(format!("{other_way}run node-gate reset, which removes the record"))
}

fn too_large(size: usize) -> Finding {
    let limit = SIZE_LIMIT >> 10;
    failure(&format!(
        "the record would take {size} bytes, past the limit of {limit} KiB"
    ))
    .next_step("it lists the node's pods and resources; try --ignore-workloads, or use node-gate wait here")
}
