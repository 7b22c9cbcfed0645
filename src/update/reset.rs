//! `reset`: hands the node back with no checks.

use super::cordon::Cordon;
use super::hand_back::hand_back;
use super::options::Reset;
use super::own_node::OwnNode;
use crate::engine::{Blocked, Command, Context, Outcome, Plan};
use crate::update::writes;
use std::time::Duration;

impl Command for Reset {
    fn plan(&self) -> Plan<'_> {
        Plan::new("reset", "is not handed back", &self.live)
            .about(&self.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let mut waiting = cx.wait_for(OwnNode, Duration::ZERO);
        loop {
            let read = waiting.passed().await?;
            let Some(node) = read.facts() else { break };
            match hand_back(cx, &read, node, &Cordon::default()).await {
                Ok(()) => break,
                Err(fault) => waiting.retry(writes::failure(writes::HAND_BACK, &fault), &fault),
            }
        }
        let has_written = cx.journal.outcome(writes::HAND_BACK) == Some(Outcome::Done);
        Ok(if has_written {
            "is handed back"
        } else {
            "has nothing to hand back"
        }
        .into())
    }
}
