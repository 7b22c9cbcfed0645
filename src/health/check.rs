//! `check`: the health rules, applied to saved Nodes.

use super::rules::Rules;
use super::{halt, saved};
use crate::engine::options::{Format, Output};
use crate::engine::report::{self, Report, Verdict};
use crate::engine::{Check, Finding};
use crate::text;
use clap::Args;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

#[derive(Args)]
#[command(mut_arg("quiet", |flag| flag.help("Leave the notes out of a report in text")))]
pub struct Options {
    /// Nodes as JSON or YAML; - or no file is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub rules: Rules,
}

pub fn run(options: &Options, began: Instant) -> Result<u8, String> {
    let (mut findings, mut names, mut failing) = (Vec::new(), HashSet::new(), HashSet::new());
    for saved::Saved { node, remarks } in saved::read(&options.files)? {
        let mut own = super::node::judge(&options.rules, &node, SystemTime::now());
        own.extend(super::node::notes_on_scheduling(&options.rules, &node));
        own.extend(halt::judge(&node, SystemTime::now()));
        own.extend(remarks.iter().map(|remark| Check::Input.note("input", remark)));
        if own.iter().any(Finding::blocks) {
            failing.insert(node.name.clone());
        }
        findings.extend(own.into_iter().map(|finding| finding.on(&node.name)));
        names.insert(node.name);
    }
    let node = names
        .iter()
        .next()
        .filter(|_| names.len() == 1)
        .map(|name| text::quote(name));
    let (all, causes) = (names.len(), report::causes(node.as_deref(), &findings));
    let summary = match (&node, failing.len()) {
        (Some(node), 0) => format!("{node} would pass"),
        (Some(node), _) => format!("{node} would stop a rollout: {causes}"),
        (None, 0) => format!("all {all} Nodes would pass"),
        (None, failing) => format!("{failing} of {all} Nodes would stop a rollout: {causes}"),
    };
    let verdict = Verdict::of(&findings);
    if options.output.quiet && options.output.format == Format::Text {
        findings.retain(Finding::blocks);
    }
    Report {
        verdict,
        command: "check",
        node,
        elapsed: began.elapsed(),
        summary,
        findings,
        listing: None,
    }
    .print(options.output.format);
    Ok(verdict.exit_code(false))
}
