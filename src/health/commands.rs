//! `--check`: commands for what only the operator knows, such as whether the storage has healed.

use crate::engine::{Check, Context, Finding, POLL, State};
use crate::host;
use clap::Args;
use tokio::task::JoinHandle;

#[derive(Args)]
pub struct Commands {
    /// A shell command that must exit 0, such as a test of your storage. It runs again and again, with NODE_NAME set (repeats)
    #[arg(long, value_name = "COMMAND", value_parser = not_blank)]
    pub check: Vec<String>,
}

/// An unset variable must not make a check that always passes.
fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned())
        .filter(|text| !text.trim().is_empty())
        .ok_or("it is empty")
}

/// The number of the command that failed, and how.
type Failure = (usize, String);

/// Runs the commands one after the other, beside the readings. A reading passes only if a whole run has just ended well.
#[derive(Default)]
pub struct CommandRunner {
    run: Option<JoinHandle<Result<(), Failure>>>,
    last_failure: Option<Failure>,
}

impl CommandRunner {
    /// `None` if there are no commands.
    pub async fn read(&mut self, cx: &Context, commands: &Commands, node: &str) -> Option<Finding> {
        commands.check.first()?;
        let run = self
            .run
            .get_or_insert_with(|| tokio::spawn(run_all(commands.check.clone(), node.to_owned())));
        cx.waiting_for("the command of --check");
        let ending = tokio::time::timeout(POLL / 2, run).await.ok();
        let has_ended = ending.is_some();
        if let Some(ending) = ending {
            (self.run, self.last_failure) = (None, ending.unwrap_or(Err((1, "was lost".into()))).err());
        }
        // A command can hold a secret, so it is shown by its number.
        let finding = |subject: &str, state, detail: &str| {
            Finding::new(Check::Command, subject, state, detail).brief(format!("{subject} {detail}"))
        };
        Some(match &self.last_failure {
            Some((number, how)) => {
                let name = if commands.check.len() == 1 {
                    "the check".into()
                } else {
                    format!("check {number}")
                };
                finding(&name, State::Fail, how).next_step("mend what it reports, or allow a longer --timeout")
            }
            None if has_ended => finding("the check", State::Pass, "passes"),
            None => {
                finding("the check", State::Pending, "has not ended").next_step("run it by hand to see where it hangs")
            }
        })
    }
}

impl Drop for CommandRunner {
    fn drop(&mut self) {
        self.run.iter().for_each(JoinHandle::abort);
    }
}

async fn run_all(commands: Vec<String>, node: String) -> Result<(), Failure> {
    for (number, command) in (1..).zip(&commands) {
        host::run_in_shell(command, &node).await.map_err(|how| (number, how))?;
    }
    Ok(())
}
