//! `wait`: until this node is healthy, and has stayed so.

use crate::options::Wait;
use crate::run::{Blocked, Command, Context, Plan};
use crate::stage::healthy::Healthy;

impl Command for Wait {
    fn plan(&self) -> Plan<'_> {
        Plan::new("wait", "is not healthy", &self.live)
            .about(&self.this)
            .with_kubelets_credential()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        cx.wait_for(Healthy::new(self), self.hold()).passed().await?;
        Ok(super::healthy_for(self.hold()))
    }
}
