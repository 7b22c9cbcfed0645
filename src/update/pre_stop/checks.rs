//! The commands of `--check` pass.

use crate::engine::{Assessment, Context, Finding, Stage, stage};
use crate::health::commands::{CommandRunner, Commands};
use crate::update::lifecycle::Lifecycle;

pub fn checks_pass(cx: &Context, commands: &Commands, lifecycle: &Lifecycle) -> impl Stage {
    let mut runner = CommandRunner::default();
    let read = async move || {
        let check = runner.read(cx, commands, &cx.name().await?.name).await;
        Ok((
            check,
            lifecycle.read(cx).await?.is_some_and(|own| own.state.awaits_fix()),
        ))
    };
    let judge = |(check, awaits_fix): &(Option<Finding>, bool), out: &mut Assessment| match check.clone() {
        // A halted node may be the very cause, and its fix has to get through.
        Some(check) if *awaits_fix && check.restarts_hold() => out.add(check.into_note()),
        check => out.findings.extend(check),
    };
    stage("Node", read, judge)
}
