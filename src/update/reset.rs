//! `reset`: hands the node back with no checks.

use super::lifecycle::{HAND_BACK, Lifecycle, Objection, OwnNode};
use super::surge::{self, Replacements};
use crate::api::Pod;
use crate::engine::options::NodeOptions;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Outcome, Setup, Stage, State};
use crate::fault::Fault;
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
        let lifecycle = Lifecycle::new(None);
        let mut waiting = cx.wait_for(NodeIsRead(&lifecycle), Duration::ZERO);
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
            let finding = Finding::new(Check::Record, "copy", State::Fail, fault.cause);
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
    let mut waiting = cx.wait_for(PodsAreListed, Duration::ZERO);
    loop {
        let reading = waiting.passed().await?;
        match cx.in_time(surge::settle(cx, &reading, Replacements::Trusted)).await? {
            Ok(()) => return Ok(()),
            Err(fault) => waiting.retry(surge::PUT_BACK.failure(&fault), &fault),
        }
    }
}

struct PodsAreListed;

impl Stage for PodsAreListed {
    type Snapshot = Vec<Pod>;
    type Plan = ();

    const SUBJECT: &'static str = "pods";

    async fn read(&mut self, cx: &Context) -> Result<Vec<Pod>, Fault> {
        match cx.cluster.pods_on(&cx.name().await?.name).await {
            // Such a credential has drained nothing.
            Err(fault) if fault.is_lasting_denial() => Ok(Vec::new()),
            pods => pods,
        }
    }

    fn judge(&self, _: &Vec<Pod>, out: &mut Assessment) {
        out.add(Finding::new(Check::Drain, "pods", State::Pass, "listed"));
    }
}

/// This node's Node has been read, or is known to be absent.
struct NodeIsRead<'a>(&'a Lifecycle);

impl Stage for NodeIsRead<'_> {
    type Snapshot = Option<OwnNode>;
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<Option<OwnNode>, Fault> {
        self.0.read(cx).await
    }

    fn judge(&self, own: &Option<OwnNode>, out: &mut Assessment) {
        let finding = |state: State, detail: &str| Finding::new(Check::Registration, "Node", state, detail);
        let Some(OwnNode { state, objection, .. }) = own else {
            return out.add(
                finding(State::Note, "not registered").next_step("if the kubelet uses another name, give --node"),
            );
        };
        if let Some(Objection::OtherMachine(finding)) = objection {
            return out.add(finding.clone());
        }
        let stays = |detail: &str| Finding::new(Check::Cordon, "cordon", State::Note, detail);
        out.add(match (state.cordon, &state.record) {
            (Some(_), Err(why)) => {
                let unreadable = Refusal::Unreadable(*why).finding().detail;
                stays(&format!(
                    "{unreadable}, so nothing says whose the cordon is, and it stays"
                ))
            }
            (Some(CordonOwner::SomebodyElse), _) => stays("it is not ours, so it stays"),
            _ => finding(State::Pass, "read"),
        })
    }
}
