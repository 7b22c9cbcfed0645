//! `hook`: answers the questions of the shipped scripts, units and role, so that those only read exit codes.
//!
//! It is no part of the interface. A script and the program that it asks always come from one release.

mod cluster;
mod defaults_file;
mod kubelet_unit;
mod noted_update;

use crate::engine::options::NodeOptions;
use crate::engine::supervise;
use crate::fleet::options::ClusterOptions;
use crate::host;
use clap::Subcommand;
use std::ffi::OsString;
use std::io::Write;
use std::time::Instant;

#[derive(Subcommand)]
pub enum Question {
    /// Exit 2 unless this command would take these flags, and would act on them
    #[command(disable_help_flag = true)]
    CheckFlags {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command_line: Vec<OsString>,
    },
    /// Exit 2 unless systemd has read all of /etc/default/node-gate as it was meant
    CheckDefaults {
        /// Fail only for this variable's own line
        #[arg(long, value_name = "VARIABLE")]
        only: Option<String>,
    },
    /// Note which update the copy of the record belongs to
    NoteUpdate,
    /// Exit 0 if it still belongs to that one
    IsNotedUpdate,
    /// Print the systemd unit that runs the kubelet
    KubeletUnit,
    /// Exit 0 if a kubelet runs on this machine
    KubeletRuns,
    /// Exit 0 as soon as the API server gives any answer
    ApiAnswers(NodeOptions),
    /// Exit 0 if this node is one of exactly two voters
    TwoVoters(NodeOptions),
    /// Exit 0 once no node has relapsed
    NoRelapse(Box<ClusterOptions>),
}

/// The exit code, or why the input is wrong.
pub fn answer(question: &Question, began: Instant) -> Result<u8, String> {
    let exit_code = |is_so: bool| u8::from(!is_so);
    Ok(match question {
        // The command line was checked with all others, as it was parsed.
        Question::CheckFlags { .. } => 0,
        Question::CheckDefaults { only } => defaults_file::check(only.as_deref()).map(|()| 0)?,
        Question::NoteUpdate => {
            noted_update::note();
            0
        }
        Question::IsNotedUpdate => exit_code(noted_update::is_unchanged()),
        Question::KubeletUnit => exit_code(kubelet_unit::print()),
        Question::KubeletRuns => exit_code(host::kubelet_runs()),
        Question::ApiAnswers(options) => supervise(&cluster::ApiAnswers(options), began),
        Question::NoRelapse(options) => supervise(&cluster::NoRelapse(options), began),
        Question::TwoVoters(options) => supervise(&cluster::TwoVoters(options), began),
    })
}

/// A closed pipe must not change the answer.
fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
