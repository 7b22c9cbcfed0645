//! `reset`: hands the node back with no checks.

use crate::action::cordon::Cordon;
use crate::action::hand_back::hand_back;
use crate::finding::Outcome;
use crate::journal::Write;
use crate::options::Reset;
use crate::run::{Blocked, Command, Context, Plan};
use crate::stage::own_node::OwnNode;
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
                Err(fault) => waiting.retry(Write::HandBack, &fault),
            }
        }
        let has_written = cx.journal.outcome(Write::HandBack) == Some(Outcome::Done);
        Ok(if has_written {
            "is handed back"
        } else {
            "has nothing to hand back"
        }
        .into())
    }
}
