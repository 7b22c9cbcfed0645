//! The commands of `--check` pass.

use crate::engine::{Assessment, Context, Finding, Stage};
use crate::fault::Fault;
use crate::health::commands::{CommandRunner, Commands};
use crate::update::lifecycle::Lifecycle;

pub struct ChecksPass<'a> {
    commands: &'a Commands,
    lifecycle: &'a Lifecycle,
    runner: CommandRunner,
}

impl<'a> ChecksPass<'a> {
    pub fn new(commands: &'a Commands, lifecycle: &'a Lifecycle) -> Self {
        Self {
            commands,
            lifecycle,
            runner: CommandRunner::default(),
        }
    }
}

impl Stage for ChecksPass<'_> {
    /// With whether the node is already out of the rollout.
    type Snapshot = (Option<Finding>, bool);
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<Self::Snapshot, Fault> {
        let check = self.runner.read(cx, self.commands, &cx.name().await?.name).await;
        let own = self.lifecycle.read(cx).await?;
        let is_out = own.is_some_and(|own| own.state.awaits_fix());
        Ok((check, is_out))
    }

    fn judge(&self, (check, is_out): &Self::Snapshot, out: &mut Assessment) {
        // A halted node may be the very cause, and its fix has to get through.
        let soften = |check: Finding| {
            if *is_out && check.restarts_hold() {
                check.into_note()
            } else {
                check
            }
        };
        out.findings.extend(check.clone().map(soften));
    }
}
