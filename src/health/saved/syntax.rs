//! Splits a file into JSON or YAML documents.
//!
//! The parsers' own words are left out of errors, because they quote the input, which may be a file of secrets.

use super::{EXPECTED, YAML_SIZE_LIMIT};
use crate::api::object::bounded;
use crate::decode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_saphyr::Error;

/// Parsing takes time by the value. A Node with 50 images and its managed fields has about 1,200.
const YAML_VALUE_LIMIT: usize = 8_000_000;

/// kubectl writes about two values a line, and lines can be counted without parsing.
const YAML_LINE_LIMIT: usize = YAML_VALUE_LIMIT / 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

/// A document that counts towards the limit on memory, as the entries of a list do.
struct Counted<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Counted<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        bounded::claim_entry::<T, _>()?;
        T::deserialize(input).map(Self)
    }
}

pub fn documents<T: DeserializeOwned>(text: &str) -> Result<(Vec<T>, Syntax), String> {
    let (documents, syntax) = match text.trim_start() {
        "" => return Err("it is empty".into()),
        start if start.starts_with('[') => return Err(format!("it is a bare array; {EXPECTED}")),
        start if start.starts_with("NAME ") => return Err("it is kubectl's table; add -o json to the command".into()),
        start if start.starts_with("Name: ") => {
            return Err("it is the output of kubectl describe; use kubectl get nodes -o json".into());
        }
        start if start.starts_with('{') => (json(text)?, Syntax::Json),
        _ => (yaml(text)?, Syntax::Yaml),
    };
    Ok((
        documents.into_iter().map(|Counted(document)| document).collect(),
        syntax,
    ))
}

fn json<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<_, _>>()
        .or_else(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            if error.is_eof() {
                Err(format!("the JSON is cut short at {place}"))
            } else if error.is_data() {
                Err(misshapen(&place))
            } else {
                // YAML can begin with a brace too.
                yaml(text).map_err(|_| format!("it is not valid JSON: {error}"))
            }
        })
}

fn yaml<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    let lines = text.lines().count();
    if text.len() as u64 > YAML_SIZE_LIMIT || lines > YAML_LINE_LIMIT {
        return Err(too_much_yaml());
    }
    let options = decode::yaml_options(YAML_SIZE_LIMIT, YAML_VALUE_LIMIT);
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let place = decode::place(&error);
        let is_at_the_end = error.location().is_some_and(|at| at.line() as usize >= lines);
        let mut doubt = decode::likely_cause(text);
        if is_at_the_end && doubt.is_empty() {
            doubt.push_str("; the file may be cut short");
        }
        match (decode::yaml_limit(&error), decode::yaml_cause(&error)) {
            (Some(limit), _) => format!("it {limit}"),
            (_, Error::DuplicateMappingKey { .. }) => {
                format!("a key is repeated at {place}; put --- between YAML documents")
            }
            (_, Error::ExternalMessage { .. }) => format!("it is not valid YAML at {place}{doubt}"),
            _ => misshapen(&place) + &doubt,
        }
    })
}

pub fn too_much_yaml() -> String {
    let cause = decode::too_large(YAML_SIZE_LIMIT);
    format!("{cause} or {YAML_LINE_LIMIT} lines of YAML; save it with -o json, or in several files")
}

fn misshapen(place: &str) -> String {
    format!("the value at {place} has the wrong type for a Node, or its key is repeated")
}
