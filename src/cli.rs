//! Turns arguments into a typed command, or into the reason why the usage is wrong.

use crate::options::{Cli, Command, Live, NodeName, Origin, PostStart, PreStop, Steady, ThisNode};
use crate::text;
use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use std::error::Error;

/// clap ends the process itself on `--help` and on bad grammar.
pub fn parse() -> Result<Command, String> {
    let mut command = Cli::try_parse().map_err(explain)?.command;
    match &mut command {
        Command::Reset(reset) => name_from_variable(&mut reset.this)?,
        Command::Wait(wait) | Command::PostStart(PostStart { wait, .. }) => {
            name_from_variable(&mut wait.this)?;
            hold_fits(&wait.steady, &wait.live)?;
            wait.rules.validate()?;
        }
        Command::Check(check) => check.rules.validate()?,
        Command::CanStop(can_stop) | Command::PreStop(PreStop { can_stop, .. }) => {
            name_from_variable(&mut can_stop.this)?;
            can_stop.rules.validate()?;
        }
        Command::Cluster(cluster) => {
            hold_fits(&cluster.steady, &cluster.live)?;
            cluster.rules.validate()?;
        }
        Command::Deregister(deregister) => name_from_variable(&mut deregister.this)?,
    }
    Ok(command)
}

/// Our own words where clap's would repeat a secret or mislead.
fn explain(error: clap::Error) -> String {
    let context = |kind: ContextKind| match error.get(kind) {
        Some(ContextValue::String(text)) => &**text,
        _ => "",
    };
    let (argument, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let flag = argument.split([' ', '=']).next().unwrap_or_default();
    let is_check = std::env::args_os().nth(1).is_some_and(|command| command == "check");
    match (error.kind(), error.source()) {
        // A kubeconfig that begins with `---` reads as a flag.
        _ if text::looks_like_content(argument) => "an argument looks like a file's content; give its path".into(),
        // A URL can hold a password.
        (ErrorKind::ValueValidation, Some(cause)) if flag == "--server" => format!("--server {cause}"),
        (ErrorKind::ValueValidation, Some(cause)) => format!("{flag} '{}': {cause}", text::quote(value)),
        (ErrorKind::UnknownArgument, _) if is_check && ["--kubeconfig", "--context", "--server"].contains(&flag) => {
            format!(
                "check reads saved Nodes, not a cluster; try: kubectl {flag} ... get nodes -o json | node-gate check"
            )
        }
        _ => error.exit(),
    }
}

fn name_from_variable(this: &mut ThisNode) -> Result<(), String> {
    if let (None, Some(name)) = (
        &this.node,
        std::env::var_os("NODE_NAME").filter(|name| !name.is_empty()),
    ) {
        let name = name.to_string_lossy();
        let wrong = |cause: &str| format!("NODE_NAME '{}': {cause}", text::quote(&name));
        this.node = Some(NodeName::new(&name, Origin::Variable).map_err(wrong)?);
    }
    Ok(())
}

fn hold_fits(steady: &Steady, live: &Live) -> Result<(), String> {
    let hold = steady.hold(live.timeout);
    if hold < live.timeout {
        return Ok(());
    }
    let (hold, timeout) = (text::span(hold), text::span(live.timeout));
    Err(format!(
        "--stable-for {hold} is not below --timeout {timeout}, so nothing could pass"
    ))
}

#[cfg(test)]
mod tests {
    use crate::options::Selector;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_selector_panics_and_only_negations_match_no_labels(text in "([a-c/.é ,()!=<>0-9]|in|notin){0,12}") {
            if let Ok(selector) = text.parse::<Selector>() {
                let has_negation = text.contains('!') || text.contains("notin");
                prop_assert!(has_negation || !selector.matches(&Default::default()));
            }
        }
    }
}
