//! `pre-stop --take-turn`: the cluster can spare this node, safely even if others ask at once.
//!
//! A node writes its turn, and only then lists the others. So of any nodes that go, the last to write has seen all.
//! Where nodes have asked at once, those that are first in line keep their turns, and wait for the others to withdraw.

use super::lifecycle::{Lifecycle, OwnNode, TURN};
use crate::engine::{Assessment, Blocked, Check, Context, Outcome, Stage};
use crate::fault::Fault;
use crate::fleet::can_stop_check::{CanStopCheck, PeersSnapshot};
use crate::fleet::options::CanStop;
use crate::host;
use crate::state::{NodeState, Refusal, Run, Step};
use crate::text;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

/// The others take a request or two to withdraw. If they have not after some readings, one of them may have been killed.
const QUICK_READINGS: u32 = 20;
const BETWEEN_QUICK_READINGS: Duration = Duration::from_millis(100);

/// Ends when the node holds a confirmed turn, or needs none.
pub async fn take(cx: &Context, lifecycle: &Lifecycle, options: &CanStop) -> Result<(), Blocked> {
    let mut waiting = cx.wait_for(Turn::new(options, lifecycle), Duration::ZERO);
    let mut quick_readings = 0;
    loop {
        let reading = lifecycle.next(&mut waiting).await?;
        let (own, step) = match (&reading.own, &reading.plan) {
            (Some(own), Some(step)) => (own, step),
            (None, _) if reading.has_passed() => return Ok(()),
            (Some(own), None)
                if own.state.unconfirmed_turn().is_some()
                    && !waiting.stage.has_withdrawn
                    && quick_readings < QUICK_READINGS =>
            {
                quick_readings += 1;
                waiting.pause_for(BETWEEN_QUICK_READINGS);
                continue;
            }
            _ => continue,
        };
        if lifecycle.take(&mut waiting, &reading, own, step).await {
            match step {
                Step::ConfirmTurn => break,
                Step::WithdrawTurn => (quick_readings, waiting.stage.has_withdrawn) = (0, true),
                _ => waiting.pause_for(Duration::ZERO),
            }
        }
    }
    cx.journal.note(TURN, Outcome::Already);
    Ok(())
}

/// Judges as `take` would now, and writes nothing. Returns whether the turn would be given.
pub async fn preview(cx: &Context, lifecycle: &Lifecycle, options: &CanStop) -> bool {
    let mut waiting = cx.wait_for(Turn::new(options, lifecycle), Duration::ZERO);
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
    waiting.add_finding(Check::Turn.note("turn", detail));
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
    /// As of the last whole list.
    own: Option<OwnNode>,
    has_withdrawn: bool,
}

impl<'a> Turn<'a> {
    fn new(options: &'a CanStop, lifecycle: &'a Lifecycle) -> Self {
        Self {
            check: CanStopCheck::new(options),
            lifecycle,
            own: None,
            has_withdrawn: false,
        }
    }

    /// Whether there would be room if those behind this node in line withdrew.
    fn is_first_in_line(&self, peers: &PeersSnapshot, own: &OwnNode) -> bool {
        let (mut without_later, mut out) = (peers.clone(), Assessment::default());
        without_later.withdraw_later_turns();
        judge(&self.check, &Ok(without_later.into()), Some(own), &mut out);
        out.is_clear()
    }
}

struct TurnSnapshot {
    peers: Result<Rc<PeersSnapshot>, Fault>,
    /// As the credential that writes sees it, after the list.
    own: Option<OwnNode>,
    now: SystemTime,
}

impl Stage for Turn<'_> {
    type Snapshot = TurnSnapshot;
    type Plan = Option<Step>;

    async fn read(&mut self, cx: &Context) -> Result<TurnSnapshot, Fault> {
        cx.name().await?;
        // A turn that is asked for is kept or withdrawn on a whole list only.
        if self.own.as_ref().is_some_and(|own| own.state.holds_turn()) && !self.has_withdrawn {
            self.check.list_again();
        }
        let peers = self.check.read(cx).await;
        if !peers.as_ref().is_ok_and(|peers| peers.is_followed) {
            self.own = self.lifecycle.read(cx).await?;
            self.has_withdrawn = false;
        }
        Ok(TurnSnapshot {
            peers,
            own: self.own.clone(),
            now: host::now(),
        })
    }

    fn judge(&self, TurnSnapshot { peers, own, now }: &TurnSnapshot, out: &mut Assessment) -> Option<Step> {
        if let Some(objection) = own.as_ref().and_then(|own| own.objection.as_ref()) {
            out.add(objection.finding());
            return None;
        }
        if let Some(peers) = peers.as_ref().ok().filter(|peers| peers.is_followed) {
            self.check.judge(peers, out);
            return None;
        }
        judge(&self.check, peers, own.as_ref(), out);
        let own = own.as_ref()?;
        match next_step(&own.state, &self.lifecycle.run(), out.is_clear(), *now)? {
            Step::WithdrawTurn if peers.as_ref().is_ok_and(|peers| self.is_first_in_line(peers, own)) => None,
            step => Some(step),
        }
    }
}

/// The cluster can spare this node, and the list that says so shows it as it is.
pub fn judge(
    check: &CanStopCheck<'_>,
    peers: &Result<Rc<PeersSnapshot>, Fault>,
    own: Option<&OwnNode>,
    out: &mut Assessment,
) {
    if let Some((own, Err(why))) = own.map(|own| (own, &own.state.record)) {
        return out.add(own.refusal_finding(&Refusal::Unreadable(*why)));
    }
    let peers = match peers {
        Ok(peers) => peers,
        Err(fault) => return out.add(Check::Api.unseen("Nodes", fault)),
    };
    check.judge(peers, out);
    if peers.this().map(|this| this.turn.is_some()) != own.map(|own| own.state.holds_turn()) {
        let detail = "the list of Nodes does not show this node and its turn as they are";
        let step = "check that --peers-kubeconfig is for the same cluster, and that no cache is in between";
        out.add(Check::Turn.unseen("turn", &Fault::new(detail).next_step(step)));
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
