//! The list of commands. Each feature has its own flags.

use crate::api::{NodeName, Origin};
use crate::deregister::options::Deregister;
use crate::engine::options::{Live, NodeOptions, ThisNode};
use crate::engine::{AnyCommand, supervise};
use crate::fleet::options::{CanStop, ClusterOptions};
use crate::fleet::status;
use crate::health::check;
use crate::health::options::{Steady, Wait};
use crate::hook::{self, Question};
use crate::{manifests, text};

use crate::update::{park, post_start, pre_stop, reset};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::error::Error;
use std::ffi::OsString;
use std::time::Instant;

const EXIT_CODES: &str = "\
Exit codes:
  0      passed, bypassed, or --warn-only
  1      seen, and not passed by the deadline
  2      wrong usage, or input to check that cannot be read
  3      could not see at the deadline: no kubeconfig, no API, 401, 403
  128+n  stopped by signal n";

const ABOUT: &str = "\
Stops a rolling update at the first bad Kubernetes node

Run it on the node, as root. It finds the kubelet's credential, and needs no flags.";

#[derive(Parser)]
#[command(name = "node-gate", version, args_override_self = true, after_help = EXIT_CODES)]
#[command(about = ABOUT.lines().next(), long_about = ABOUT, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Wait until this node is healthy and stays so, and fail if it does not
    #[command(after_help = "Example:\n  node-gate wait --critical-pods --timeout 10m")]
    Wait(Wait),
    /// Before an update: record what this node has; take a turn and drain it, if asked
    #[command(
        after_help = "Examples:\n  node-gate pre-stop --take-turn --drain --dry-run\n  node-gate pre-stop --take-turn --drain"
    )]
    PreStop(pre_stop::Options),
    /// After an update: wait until this node is healthy and has what it had, then hand it back
    #[command(after_help = "Example:\n  node-gate post-start --accept-loss daemonset/monitoring/old-agent")]
    PostStart(post_start::Options),
    /// After a halt, or for a dead node: let the others go on, and keep this node's record, halt and cordon
    #[command(after_help = "Examples:\n  node-gate park\n  node-gate park --node worker-2 --kubeconfig admin.conf")]
    Park(park::Options),
    /// Hand this node back with no checks: remove its record, turn and halt, and lift our cordon
    #[command(after_help = "Example:\n  node-gate reset")]
    Reset(NodeOptions),
    /// Show where a rollout stands: the nodes that are updating, halted, parked or leaving
    #[command(after_help = "Example:\n  node-gate status --stuck-after 30m")]
    Status(status::Options),
    /// Judge saved Nodes by the same rules, with no cluster
    #[command(after_help = "Example:\n  kubectl get nodes -o json | node-gate check")]
    Check(check::Options),
    /// Wait until the cluster can spare this node
    #[command(after_help = "Example:\n  node-gate can-stop --max-unavailable 10%")]
    CanStop(CanStop),
    /// Wait until enough nodes, and the control plane, are healthy
    #[command(after_help = "Example:\n  node-gate cluster --min-ready 90% --api-ready")]
    Cluster(ClusterOptions),
    /// Delete this stopped node's Node object
    #[command(after_help = "Example:\n  systemctl stop kubelet && node-gate deregister")]
    Deregister(Deregister),
    /// Print what prepares a cluster: the canary, and the roles for kubelets
    #[command(after_help = "Example:\n  node-gate manifests --drain | kubectl apply -f -")]
    Manifests(manifests::Options),
    #[command(subcommand, hide = true)]
    Hook(Question),
}

impl Command {
    /// `None` for the commands that read no cluster.
    pub fn for_a_cluster(&self) -> Option<Box<dyn AnyCommand + '_>> {
        Some(match self {
            Self::PreStop(options) if options.dry_run => Box::new(pre_stop::DryRun::new(options)),
            Self::PreStop(options) => Box::new(pre_stop::PreStop::new(options)),
            Self::PostStart(options) => Box::new(post_start::PostStart::new(options)),
            Self::Park(options) => Box::new(park::Park::new(options)),
            Self::Reset(options) => Box::new(reset::Reset(options)),
            Self::Status(options) => Box::new(options),
            Self::Wait(options) => Box::new(options),
            Self::CanStop(options) => Box::new(options),
            Self::Cluster(options) => Box::new(options),
            Self::Deregister(options) => Box::new(options),
            Self::Check(_) | Self::Manifests(_) | Self::Hook(_) => return None,
        })
    }

    /// The exit code, or why the input cannot be read.
    pub fn run(&self, began: Instant) -> Result<u8, String> {
        match self {
            Self::Check(options) => check::run(options, began),
            Self::Manifests(options) => manifests::run(options),
            Self::Hook(question) => hook::answer(question, began),
            _ => Ok(self
                .for_a_cluster()
                .map_or(crate::EXIT_USAGE, |command| supervise(&*command, began))),
        }
    }
}

/// clap ends the process itself on `--help` and on bad grammar.
pub fn parse(arguments: Vec<OsString>) -> Result<Command, String> {
    let explained = |error| explain(error, &arguments);
    let matches = Cli::command().try_get_matches_from(&arguments).map_err(explained)?;
    let mut command = Cli::from_arg_matches(&matches).map_err(explained)?.command;
    if let (Command::PreStop(options), Some((_, flags))) = (&mut command, matches.subcommand())
        && flags.value_source("timeout") == Some(ValueSource::DefaultValue)
    {
        options.limit_a_drain_by_its_progress();
    }
    match &mut command {
        Command::Hook(Question::CheckFlags { command_line }) => check_flags(command_line)?,
        Command::Park(park::Options { common, .. })
        | Command::Reset(common)
        | Command::Hook(Question::ApiAnswers(common) | Question::TwoVoters(common)) => {
            name_from_variable(&mut common.this)?;
        }
        Command::Wait(wait) | Command::PostStart(post_start::Options { wait, .. }) => {
            name_from_variable(&mut wait.this)?;
            hold_fits(&wait.steady, &wait.live)?;
            wait.rules.validate()?;
        }
        Command::Status(_) | Command::Manifests(_) | Command::Hook(_) => {}
        Command::Check(check) => check.rules.validate()?,
        Command::CanStop(can_stop) | Command::PreStop(pre_stop::Options { can_stop, .. }) => {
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

fn check_flags(command_line: &[OsString]) -> Result<(), String> {
    let does_nothing = |flag: &&str| command_line.iter().any(|given| given == *flag);
    match ["--dry-run", "--help", "-h"].into_iter().find(does_nothing) {
        Some(flag) => Err(format!("with {flag}, the command would pass and do nothing")),
        None => parse([&["node-gate".into()], command_line].concat()).map(drop),
    }
}

/// The first of the arguments that is of no use without another flag, and that flag.
fn flag_without_its_requirement(arguments: &[OsString]) -> Option<(String, String)> {
    let (program_and_command, flags) = arguments.split_at_checked(2)?;
    (1..=flags.len()).find_map(|count| {
        let error = Cli::try_parse_from(program_and_command.iter().chain(&flags[..count])).err()?;
        let Some(ContextValue::Strings(missing)) = error.get(ContextKind::InvalidArg) else {
            return None;
        };
        let is_given = |flag: &&String| flags.iter().any(|given| given == flag.as_str());
        let needed = missing.iter().find(|flag| !is_given(flag))?;
        let given = flags[..count]
            .iter()
            .rfind(|word| word.as_encoded_bytes().starts_with(b"--"))?;
        Some((given.to_str()?.split('=').next()?.to_owned(), needed.clone()))
    })
}

/// Our own words where clap's would repeat a secret, mislead, or not name the flag that is at fault.
fn explain(error: clap::Error, arguments: &[OsString]) -> String {
    let context = |kind: ContextKind| match error.get(kind) {
        Some(ContextValue::String(text)) => &**text,
        _ => "",
    };
    let (argument, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let flag = argument.split([' ', '=']).next().unwrap_or_default();
    let is_check = arguments.get(1).is_some_and(|command| command == "check");
    let about_a_node = [
        "wait",
        "pre-stop",
        "post-start",
        "park",
        "reset",
        "can-stop",
        "deregister",
    ];
    let takes_node = arguments
        .get(1)
        .is_some_and(|command| about_a_node.iter().any(|it| command == it));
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
        (ErrorKind::UnknownArgument, _) if takes_node && NodeName::new(argument, Origin::Variable).is_ok() => {
            format!("unexpected argument '{argument}'; to name a node, give --node {argument}")
        }
        (ErrorKind::MissingRequiredArgument, _)
            if let Some((given, needed)) = flag_without_its_requirement(arguments) =>
        {
            format!("{given} needs {needed}")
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
