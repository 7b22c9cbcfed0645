//! `reset`: hands the node back with no checks.

use super::lifecycle::{HAND_BACK, Lifecycle, OwnNode};
use super::surge::{self, Replacements};
use crate::engine::options::NodeOptions;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Outcome, Setup, stage};
use crate::state::{CordonOwner, Refusal, Step};
use std::time::Duration;

pub struct Reset<'a>(pub &'a NodeOptions);

impl Command for Reset<'_> {
    fn setup(&self) -> Setup {
        Setup::new("reset", "is not handed back", &self.0.live)
            .about(&self.0.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let lifecycle = Lifecycle::new(None, false);
        let mut waiting = cx.wait_for(stage("Node", async || lifecycle.read(cx).await, judge), Duration::ZERO);
        let is_judged_by_copy = loop {
            let reading = lifecycle.next(&mut waiting).await?;
            match &reading.snapshot {
                _ if !reading.has_passed() => {}
                Some(own) if lifecycle.take(&mut waiting, &reading, own, &Step::Reset).await => {
                    break own.state.is_from_copy;
                }
                Some(_) => {}
                None => break false,
            }
        };
        if let Err(fault) = lifecycle.remove_copy(cx).await
            && is_judged_by_copy
        {
            let finding = Check::Record.fail("copy", fault.cause);
            waiting.add_finding(
                finding.next_step("the node is still judged by that file, so remove it as root, or mend its disk"),
            );
            return Err(Blocked);
        }
        end_surges(cx).await?;
        let is_done = |write| cx.journal.outcome(write) == Some(Outcome::Done);
        let has_written = is_judged_by_copy || [HAND_BACK, surge::EVICTION, surge::PUT_BACK].into_iter().any(is_done);
        Ok(if has_written {
            "is handed back"
        } else {
            "has nothing to hand back"
        }
        .into())
    }
}

/// After the hand-back, since that ends any drain which is still at work.
async fn end_surges(cx: &Context) -> Result<(), Blocked> {
    let read = async || match cx.cluster.pods_on(&cx.name().await?.name).await {
        // Such a credential has drained nothing.
        Err(fault) if fault.is_lasting_denial() => Ok(Vec::new()),
        pods => pods,
    };
    let mut waiting = cx.wait_for(stage("pods", read, |_, _| ()), Duration::ZERO);
    loop {
        let reading = waiting.passed().await?;
        match cx.in_time(surge::settle(cx, &reading, Replacements::Trusted)).await? {
            Ok(()) => return Ok(()),
            Err(fault) => waiting.retry(surge::PUT_BACK.failure(&fault), &fault),
        }
    }
}

/// It is enough that this node's Node has been read, or is known to be absent.
fn judge(own: &Option<OwnNode>, out: &mut Assessment) {
    let Some(OwnNode { state, objection, .. }) = own else {
        let note = Check::Registration.note("Node", "not registered");
        return out.add(note.next_step("if the kubelet uses another name, give --node"));
    };
    out.add(match (state.cordon, &state.record) {
        _ if let Some(refusal @ Refusal::OtherMachine(_)) = objection => refusal.finding(),
        (Some(_), Err(why)) => {
            let unreadable = Refusal::Unreadable(*why).finding().detail;
            let detail = format!("{unreadable}, so nothing says whose the cordon is, and it stays");
            Check::Cordon.note("cordon", detail)
        }
        (Some(CordonOwner::SomebodyElse), _) => Check::Cordon.note("cordon", "it is not ours, so it stays"),
        _ => Check::Registration.pass("Node", "read"),
    })
}
