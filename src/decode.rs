//! Reads files, as editors and shells save them, as text and as YAML.

use encoding_rs_io::DecodeReaderBytes;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Options};
use std::io::{self, BufWriter, Read};

/// A List of Nodes with managed fields is about 12 levels deep.
const DEPTH_LIMIT: usize = 64;

/// A few nested YAML aliases can stand for billions of values.
const ALIAS_LIMIT: usize = 100_000;

/// All of an input that is at most `limit` bytes long, in UTF-8 or in UTF-16 with a byte-order mark.
pub fn text(input: impl Read, limit: u64) -> io::Result<String> {
    read_into(Vec::new(), input, limit)
}

/// The same, for an input that may well reach its limit.
pub fn long_text(input: impl Read, limit: u64) -> io::Result<String> {
    // Room that is never written costs no memory, while a text that doubles as it grows is held twice as it is copied.
    let mut room = Vec::new();
    let _ = room.try_reserve_exact(limit as usize + 1);
    read_into(room, input, limit)
}

fn read_into(mut bytes: Vec<u8>, input: impl Read, limit: u64) -> io::Result<String> {
    let not_text = || io::Error::other("it is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8");
    let mut input = input.take(limit + 1);
    // `read_to_end` would write zeros far ahead of what it reads.
    let copied = io::copy(&mut DecodeReaderBytes::new(&mut input), &mut BufWriter::new(&mut bytes));
    match copied.and_then(|_| String::from_utf8(bytes).map_err(|_| not_text())) {
        _ if input.limit() == 0 => Err(too_large(limit)),
        // NUL is valid UTF-8, but no text begins with it.
        Ok(text) if text.bytes().take(2).any(|byte| byte == 0) => Err(not_text()),
        // Files that were joined with `cat` have a mark each.
        Ok(text) if text.contains('\u{feff}') => Ok(text.replace('\u{feff}', "")),
        text => text,
    }
}

pub fn too_large(limit: u64) -> io::Error {
    let cause = format!("it is larger than the limit of {} MiB", limit >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, cause)
}

/// Only the limits that the manual states: the parser's own budgets are far below them.
pub fn yaml_options(size_limit: u64, value_limit: usize) -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: ALIAS_LIMIT },
        budget: serde_saphyr::budget! {
            max_depth: DEPTH_LIMIT,
            max_nodes: value_limit,
            max_total_scalar_bytes: 2 * size_limit as usize,
            max_recorded_anchor_bytes: 2 * size_limit as usize,
            max_reader_input_bytes: None,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// The error itself, without what the parser wraps around it.
pub fn yaml_cause(error: &Error) -> &Error {
    let mut cause = error.without_snippet();
    while let Error::AliasError { error, .. } = cause {
        cause = error;
    }
    cause
}

/// The limit that a YAML text is past, if that is what is wrong with it.
pub fn yaml_limit(error: &Error) -> Option<String> {
    let too_deep = format!("is nested deeper than the limit of {DEPTH_LIMIT} levels");
    match yaml_cause(error) {
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => Some(too_deep),
        Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => Some(too_deep),
        Error::Budget {
            breach: BudgetBreach::Nodes { nodes },
            ..
        } => Some(format!("holds more than the limit of {} values", nodes - 1)),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            Some("has YAML anchors or aliases that expand past the limit".into())
        }
        _ => None,
    }
}

/// Where a YAML error lies. Its own message quotes the text, so it is never shown.
pub fn place(error: &Error) -> String {
    error.location().map_or("an unknown place".into(), |at| {
        format!("line {}, column {}", at.line(), at.column())
    })
}

/// For the end of an error in YAML: the first line with something that a web page or an editor put there.
pub fn likely_cause(text: &str) -> String {
    for (index, line) in text.lines().enumerate() {
        let stray = match line {
            _ if line.starts_with("```") => "a Markdown fence",
            _ if line.starts_with("//") => "a comment that does not begin with #",
            _ if line.starts_with('\t') => "a tab, where YAML takes only spaces",
            _ if line.contains('\u{a0}') => "a no-break space, as in text that was copied from a web page",
            _ => continue,
        };
        return format!("; line {} has {stray}", index + 1);
    }
    String::new()
}
