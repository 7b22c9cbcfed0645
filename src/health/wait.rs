//! `wait`: until this node is healthy, and has stayed so.

use super::healthy::Healthy;
use super::options::Wait;
use crate::engine::{Blocked, Command, Context, Setup};
use crate::text;
use std::time::Duration;

impl Command for &Wait {
    fn setup(&self) -> Setup {
        Setup::new("wait", "is not healthy", &self.live)
            .about(&self.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        cx.wait_for(Healthy::new(self), self.hold()).passed().await?;
        Ok(healthy_for(self.hold()))
    }
}

/// What the summary says of a node or cluster that has held.
pub fn healthy_for(hold: Duration) -> String {
    if hold.is_zero() {
        "is healthy".into()
    } else {
        format!("is healthy and stayed so for {}", text::span(hold))
    }
}
