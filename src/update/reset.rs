//! `reset`: hands the node back with no checks.

use super::lifecycle::{HAND_BACK, Lifecycle, Objection, OwnNode};
use crate::engine::options::{Live, ThisNode};
use crate::engine::{Assessment, Blocked, Check, Command, Context, Finding, Outcome, Plan, Stage, State};
use crate::fault::Fault;
use crate::state::{CordonOwner, Refusal, Step};
use clap::Args;
use std::time::Duration;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub this: ThisNode,
    #[command(flatten)]
    pub live: Live,
}

impl Command for Options {
    fn plan(&self) -> Plan<'_> {
        Plan::new("reset", "is not handed back", &self.live)
            .about(&self.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let lifecycle = Lifecycle::new(None);
        let mut waiting = cx.wait_for(NodeIsRead(&lifecycle), Duration::ZERO);
        loop {
            let reading = lifecycle.next(&mut waiting).await?;
            let is_done = match reading.facts() {
                _ if !reading.has_passed() => false,
                Some(own) => lifecycle.take(&mut waiting, &reading, own, &Step::Reset).await,
                None => true,
            };
            if is_done {
                break;
            }
        }
        lifecycle.remove_copy(cx).await;
        let has_written = cx.journal.outcome(HAND_BACK) == Some(Outcome::Done);
        Ok(if has_written {
            "is handed back"
        } else {
            "has nothing to hand back"
        }
        .into())
    }
}

/// This node's Node has been read, or is known to be absent.
struct NodeIsRead<'a>(&'a Lifecycle);

impl Stage for NodeIsRead<'_> {
    type Facts = Option<OwnNode>;

    async fn read(&mut self, cx: &Context) -> Result<Option<OwnNode>, Fault> {
        self.0.read(cx).await
    }

    fn judge(&self, own: &Option<OwnNode>) -> Assessment {
        let finding = |state: State, detail: &str| Finding::new(Check::Registration, "Node", state, detail);
        let Some(OwnNode { state, objection, .. }) = own else {
            return Assessment::of(
                finding(State::Note, "not registered").next_step("if the kubelet uses another name, give --node"),
            );
        };
        if let Some(Objection::OtherMachine(finding)) = objection {
            return Assessment::of(finding.clone());
        }
        let stays = |detail: &str| Finding::new(Check::Cordon, "cordon", State::Note, detail);
        Assessment::of(match (state.cordon, &state.record) {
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
