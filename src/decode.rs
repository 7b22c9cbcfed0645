//! Reads files, as editors and shells save them, as text and as YAML.

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Options};
use std::io::{self, BufRead, BufReader, Read};

/// A List of Nodes with managed fields is about 12 levels deep.
const DEPTH_LIMIT: usize = 64;

/// A few nested YAML aliases can stand for billions of values.
const ALIAS_LIMIT: usize = 100_000;

/// All of a UTF-8 or UTF-16 input, which may be at most `limit` bytes long.
pub fn text(input: impl Read, limit: u64) -> io::Result<String> {
    let mut input = BufReader::new(input.take(limit + 1));
    // The decoder goes by the byte-order mark. The manual promises UTF-16 without one too, told as YAML tells it.
    let unmarked = match input.fill_buf()? {
        [1..=127, 0, ..] => Some(UTF_16LE),
        [0, 1..=127, ..] => Some(UTF_16BE),
        _ => None,
    };
    let mut text = String::new();
    let read = DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .build(&mut input)
        .read_to_string(&mut text);
    match read {
        _ if input.get_ref().limit() == 0 => Err(too_large(limit)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(io::Error::other("it is not UTF-8 or UTF-16 text"))
        }
        // Files that were joined with `cat` have a mark each.
        Ok(_) if text.contains('\u{feff}') => Ok(text.replace('\u{feff}', "")),
        read => read.map(|_| text),
    }
}

pub fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20))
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
