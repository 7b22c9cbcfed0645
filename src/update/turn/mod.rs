//! `pre-stop --take-turn`: the cluster can spare this node, safely even if others ask at once.
//!
//! A node writes its turn, and only then lists the others. So of any nodes that go, the last to write has seen all.

use super::lifecycle::{Lifecycle, OwnNode, TURN};
use crate::engine::{Assessment, Blocked, Check, Context, Finding, Outcome, Stage, State};
use crate::fault::Fault;
use crate::fleet::can_stop_check::{CanStopCheck, PeersSnapshot};
use crate::fleet::options::CanStop;
use crate::host;
use crate::state::{NodeState, Refusal, Run, Step};
use crate::text;
use std::time::{Duration, SystemTime};

/// Nodes that asked at once and withdrew ask again at random within this time.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(2);

/// Ends when the node holds a confirmed turn, or needs none.
pub async fn take(cx: &Context, lifecycle: &Lifecycle, options: &CanStop) -> Result<(), Blocked> {
    let mut waiting = cx.wait_for(
        Turn {
            check: CanStopCheck::new(options),
            lifecycle,
        },
        Duration::ZERO,
    );
    loop {
        let reading = lifecycle.next(&mut waiting).await?;
        let (own, step) = match (&reading.own, &reading.plan) {
            (Some(own), Some(step)) => (own, step),
            (None, _) if reading.has_passed() => return Ok(()),
            _ => continue,
        };
        if lifecycle.take(&mut waiting, &reading, own, step).await {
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
    let check = CanStopCheck::new(options);
    let mut waiting = cx.wait_for(Turn { check, lifecycle }, Duration::ZERO);
    let Ok(reading) = waiting.decided().await else {
        return false;
    };
    let mut is_given = reading.has_passed();
    if let Some(own) = reading.own.as_ref().filter(|_| is_given)
        && let Some(refusal) = lifecycle
            .try_out(cx, own, &Step::TakeTurn(text::time(host::now())))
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
fn next_step(state: &NodeState, run: &Run, is_clear: bool, now: SystemTime) -> Option<Step> {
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
    check: CanStopCheck<'a>,
    lifecycle: &'a Lifecycle,
}

struct TurnSnapshot {
    peers: Result<PeersSnapshot, Fault>,
    /// As the credential that writes sees it, after the list.
    own: Option<OwnNode>,
    now: SystemTime,
}

impl Stage for Turn<'_> {
    type Snapshot = TurnSnapshot;
    type Plan = Option<Step>;

    async fn read(&mut self, cx: &Context) -> Result<TurnSnapshot, Fault> {
        cx.name().await?;
        let peers = self.check.read(cx).await;
        Ok(TurnSnapshot {
            peers,
            own: self.lifecycle.read(cx).await?,
            now: host::now(),
        })
    }

    fn judge(&self, TurnSnapshot { peers, own, now }: &TurnSnapshot, out: &mut Assessment) -> Option<Step> {
        if let Some(objection) = own.as_ref().and_then(|own| own.objection.as_ref()) {
            out.add(objection.finding());
            return None;
        }
        judge(&self.check, peers, own.as_ref(), out);
        next_step(&own.as_ref()?.state, &self.lifecycle.run(), out.is_clear(), *now)
    }
}

/// The cluster can spare this node, and the list that says so shows it as it is.
pub fn judge(
    check: &CanStopCheck<'_>,
    peers: &Result<PeersSnapshot, Fault>,
    own: Option<&OwnNode>,
    out: &mut Assessment,
) {
    if let Some((own, Err(why))) = own.map(|own| (own, &own.state.record)) {
        return out.add(own.refusal_finding(&Refusal::Unreadable(*why)));
    }
    let peers = match peers {
        Ok(peers) => peers,
        Err(fault) => return out.add(Finding::unseen(Check::Api, "Nodes", fault)),
    };
    check.judge(peers, out);
    if peers.this().map(|this| this.turn.is_some()) != own.map(|own| own.state.holds_turn()) {
        let detail = "the list of Nodes does not show this node and its turn as they are";
        let step = "check that --peers-kubeconfig is for the same cluster, and that no cache is in between";
        out.add(Finding::new(Check::Turn, "turn", State::Unknown, detail).next_step(step));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{healthy, now};

    #[test]
    fn an_unconfirmed_turn_is_confirmed_only_by_the_run_that_asked_for_it() {
        let record = r#"{"version":2,"run":"asker","owner":null,"turn":"t","turnIsConfirmed":false,"cordonIsOurs":false,
            "cordonIsLifted":false,"evictedDns":false,"haltedByDrain":false,"baseline":null}"#;
        let mut node = healthy("n");
        node.record = Some(record.into());
        let step_of = |run: &str| next_step(&NodeState::of(&node), &Run::new(run.into(), None), true, now());
        assert!(matches!(step_of("asker"), Some(Step::ConfirmTurn)));
        assert!(matches!(step_of("another"), Some(Step::TakeTurn(_))));
    }
}
