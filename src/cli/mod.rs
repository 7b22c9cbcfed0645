//! Turns arguments into a validated policy.

mod args;
mod values;

use crate::policy::{Command, Globs, Policy, Proof, Rules, Source};
use crate::selector::Selector;
use crate::snapshot::{NodeName, READY};
use crate::text;
use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use std::time::Duration;

/// Longer than the kubelet's 10 s status cycle, so a dead runtime shows before the gate opens.
const DEFAULT_HOLD: Duration = Duration::from_secs(15);

/// The policy, or why the usage is wrong. clap ends the process itself on `--help` and on bad grammar.
pub fn parse() -> Result<Policy, String> {
    match arguments()?.command {
        args::Command::Wait(args) => Ok(Policy {
            node: node(args.node)?,
            rules: rules(args.rules)?,
            proof: proof(&args.proof),
            critical_pods: args.critical_pods,
            pods: each("--pods", &args.pods, Selector::parse)?,
            kubelet_version: optional("--kubelet-version", args.kubelet_version, values::version)?,
            ..steady(live(Command::Wait, args.live)?, args.steady)?
        }),
        args::Command::Check(args) => {
            Ok(Policy { files: args.files, rules: rules(args.rules)?, ..printing(Command::Check, &args.output) })
        }
        args::Command::CanStop(args) => Ok(Policy {
            node: node(args.node)?,
            rules: rules(args.rules)?,
            selector: optional("--selector", args.selector, Selector::parse)?.unwrap_or_default(),
            max_unavailable: Some(one("--max-unavailable", &args.max_unavailable, values::amount)?),
            ..live(Command::CanStop, args.live)?
        }),
        args::Command::Cluster(args) => Ok(Policy {
            rules: rules(args.rules)?,
            proof: proof(&args.proof),
            selector: optional("--selector", args.selector, Selector::parse)?.unwrap_or_default(),
            min_ready: optional("--min-ready", args.min_ready, values::amount)?,
            leaders: args.leaders,
            ..steady(live(Command::Cluster, args.live)?, args.steady)?
        }),
        args::Command::Deregister(args) => Ok(Policy {
            node: node(args.node)?,
            proof: proof(&args.proof),
            dry_run: args.dry_run,
            ..live(Command::Deregister, args.live)?
        }),
    }
}

fn arguments() -> Result<args::Cli, String> {
    args::Cli::try_parse().map_err(|error| {
        // clap would repeat the argument, and a kubeconfig that begins with `---` reads as a flag.
        match error.get(ContextKind::InvalidArg) {
            Some(ContextValue::String(argument)) if text::looks_like_content(argument) => {
                "an argument looks like a file's content; give its path".into()
            }
            _ => error.exit(),
        }
    })
}

type Parse<T> = fn(&str) -> Result<T, String>;

fn one<T>(flag: &str, value: &str, parse: Parse<T>) -> Result<T, String> {
    parse(value).map_err(|cause| format!("{flag} '{}': {cause}", text::quote(value)))
}

fn optional<T>(flag: &str, value: Option<String>, parse: Parse<T>) -> Result<Option<T>, String> {
    value.map(|value| one(flag, &value, parse)).transpose()
}

fn each<T>(flag: &str, values: &[String], parse: Parse<T>) -> Result<Vec<T>, String> {
    values.iter().map(|value| one(flag, value, parse)).collect()
}

fn printing(command: Command, args: &args::Output) -> Policy {
    Policy { command, json: args.output == "json", quiet: args.quiet, ..Policy::default() }
}

fn live(command: Command, args: args::Live) -> Result<Policy, String> {
    if let Some(server) = &args.server {
        // The value is not repeated: a URL can hold a password.
        crate::connect::Url::server(server).map_err(|cause| format!("--server {cause}"))?;
    }
    Ok(Policy {
        timeout: one("--timeout", &args.timeout, values::timeout)?,
        source: Source {
            kubeconfig: args.kubeconfig,
            context: args.context.filter(|context| !context.is_empty()),
            server: args.server,
            may_use_kubelets: command == Command::Wait,
        },
        bypass_file: args.bypass_file,
        warn_only: args.warn_only,
        ..printing(command, &args.output)
    })
}

fn steady(policy: Policy, args: args::Steady) -> Result<Policy, String> {
    let hold = optional("--stable-for", args.stable_for, values::duration)?;
    let hold = hold.unwrap_or(DEFAULT_HOLD.min(policy.timeout / 2));
    if hold >= policy.timeout {
        let (hold, timeout) = (text::span(hold), text::span(policy.timeout));
        return Err(format!("--stable-for {hold} is not below --timeout {timeout}, so nothing could pass"));
    }
    Ok(Policy { hold, api_ready: args.api_ready, ..policy })
}

fn proof(name: &str) -> Proof {
    match name {
        "lease" => Proof::Lease,
        "none" => Proof::None,
        _ => Proof::Local,
    }
}

fn node(args: args::Node) -> Result<Option<NodeName>, String> {
    let variable = std::env::var_os("NODE_NAME").filter(|name| !name.is_empty());
    let (name, origin) = match (args.name, variable) {
        (Some(name), _) => (name, "--node"),
        (None, Some(name)) => (name.to_string_lossy().into_owned(), "NODE_NAME"),
        (None, None) => return Ok(None),
    };
    NodeName::new(&name, origin).map(Some)
}

fn rules(args: args::Rules) -> Result<Rules, String> {
    let globs = |flag: &str, patterns: &[String], parse: Parse<String>| {
        each(flag, patterns, parse).map(|words| Globs::new(&words))
    };
    let rules = Rules {
        positive: globs("--positive", &args.positive, values::word)?,
        ignore: globs("--ignore", &args.ignore, values::word)?,
        require: each("--require", &args.require, values::requirement)?,
        strict: args.strict,
        ignore_taint: globs("--ignore-taint", &args.ignore_taint, values::taint_key)?,
        block_taint: globs("--block-taint", &args.block_taint, values::taint_key)?,
        require_schedulable: args.require_schedulable,
    };
    if rules.ignore.name(READY) {
        return Err("--ignore cannot name Ready; to report without blocking, use --warn-only".into());
    }
    for required in &rules.require {
        let first_status = rules
            .require
            .iter()
            .filter(|other| other.kind.eq_ignore_ascii_case(&required.kind))
            .find_map(|other| other.status);
        if required.status.is_some() && required.status != first_status {
            return Err(format!("--require asks for two statuses of {}", required.kind));
        }
    }
    Ok(rules)
}
