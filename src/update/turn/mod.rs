//! `pre-stop --take-turn`: the cluster can spare this node, safely even if others ask at once.
//!
//! A node writes its turn, and only then lists the others. So of any nodes that go, the last to write has seen all.

use super::lifecycle::{Lifecycle, OwnNode, TURN};
use crate::engine::{Assessment, Blocked, Check, Context, Finding, Outcome, Stage, State};
use crate::fault::Fault;
use crate::fleet::options::CanStop;
use crate::fleet::spare::{self, Spare};
use crate::state::{NodeState, Refusal, Run, Step};
use crate::text;
use std::time::{Duration, SystemTime};

/// Nodes that asked at once and withdrew ask again at random within this time.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(2);

/// Ends when the node holds a confirmed turn, or needs none.
pub async fn take(cx: &Context, lifecycle: &Lifecycle, options: &CanStop) -> Result<(), Blocked> {
    let mut waiting = cx.wait_for(
        Turn {
            spare: Spare::new(options),
            lifecycle,
        },
        Duration::ZERO,
    );
    loop {
        let reading = lifecycle.next(&mut waiting).await?;
        let own = match &reading.own {
            Some(own) => own,
            None if reading.has_passed() => return Ok(()),
            None => continue,
        };
        let Some(step) = next_step(&own.state, &lifecycle.run(), reading.has_passed(), SystemTime::now()) else {
            continue;
        };
        if lifecycle.take(&mut waiting, &reading, own, &step).await {
            match step {
                Step::ConfirmTurn => break,
                Step::WithdrawTurn => waiting.pause_for(LONGEST_BACK_OFF.mul_f64(fastrand::f64())),
                _ => waiting.pause_for(Duration::ZERO),
            }
        }
    }
    cx.journal.note(TURN, "", Outcome::Already, None);
    Ok(())
}

/// Judges as `take` would now, and writes nothing. Returns whether the turn would be given.
pub async fn preview(cx: &Context, lifecycle: &Lifecycle, options: &CanStop) -> bool {
    let spare = Spare::new(options);
    let mut waiting = cx.wait_for(Turn { spare, lifecycle }, Duration::ZERO);
    let Ok(reading) = waiting.decided().await else {
        return false;
    };
    let mut is_given = reading.has_passed();
    if let Some(own) = reading.own.as_ref().filter(|_| is_given)
        && let Some(refusal) = lifecycle
            .try_out(cx, own, &Step::TakeTurn(text::time(SystemTime::now())))
            .await
    {
        waiting.add_finding(refusal);
        is_given = false;
    }
    let detail = if is_given {
        "it would be given one"
    } else {
        "it would not be given one now"
    };
    waiting.add_finding(Finding::new(Check::Turn, "turn", State::Note, detail));
    is_given
}

/// `is_clear` is whether the budget and quorum hold, in a list that shows this node's turn if it has one.
pub fn next_step(state: &NodeState, run: &Run, is_clear: bool, now: SystemTime) -> Option<Step> {
    let is_confirmed = state.readable_record().is_some_and(|record| record.turn_is_confirmed);
    match (state.holds_turn(), is_clear) {
        // Another run may have withdrawn its turn and asked again since the list, so its turn is first made this run's.
        (true, true) if is_confirmed || run.has_signed(state) => Some(Step::ConfirmTurn),
        (_, true) => Some(Step::TakeTurn(text::time(now))),
        (true, false) if !is_confirmed => Some(Step::WithdrawTurn),
        (_, false) => None,
    }
}

struct Turn<'a> {
    spare: Spare<'a>,
    lifecycle: &'a Lifecycle,
}

struct Facts {
    peers: Result<spare::Facts, Fault>,
    /// As the credential that writes sees it, after the list.
    own: Option<OwnNode>,
}

impl Stage for Turn<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        cx.name().await?;
        let peers = self.spare.read(cx).await;
        Ok(Facts {
            peers,
            own: self.lifecycle.read(cx).await?,
        })
    }

    fn judge(&self, Facts { peers, own }: &Facts) -> Assessment {
        if let Some(objection) = own.as_ref().and_then(|own| own.objection.as_ref()) {
            return Assessment::of(objection.finding());
        }
        if let Some((own, Err(why))) = own.as_ref().map(|own| (own, &own.state.record)) {
            return Assessment::of(own.refusal_finding(&Refusal::Unreadable(*why)));
        }
        judge(&self.spare, peers, own.as_ref().map(|own| &own.state))
    }
}

/// The cluster can spare this node, and the list that says so shows it as it is.
pub fn judge(spare: &Spare<'_>, peers: &Result<spare::Facts, Fault>, state: Option<&NodeState>) -> Assessment {
    if let Some(Err(why)) = state.map(|state| &state.record) {
        return Assessment::of(Refusal::Unreadable(*why).finding());
    }
    let peers = match peers {
        Ok(peers) => peers,
        Err(fault) => return Assessment::of(Finding::unseen(Check::Api, "Nodes", fault)),
    };
    let mut out = spare.judge(peers);
    if peers.this().map(|this| this.turn.is_some()) != state.map(NodeState::holds_turn) {
        let detail = "the list of Nodes does not show this node and its turn as they are";
        let step = "check that --peers-kubeconfig is for the same cluster, and that no cache is in between";
        out.add(Finding::new(Check::Turn, "turn", State::Unknown, detail).next_step(step));
    }
    out
}
