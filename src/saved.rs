//! Reads the Nodes that `check` is given.

use crate::snapshot::{FromObject, Node, ObjectOf, or_default};
use crate::{decode, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

/// A 5,000-node dump from kubectl is about 70 MiB.
const SIZE_LIMIT: u64 = 512 << 20;

/// A List of Nodes with managed fields is about 12 levels deep.
const DEPTH_LIMIT: usize = 64;

/// Every Node in the files, or on standard input. There is at least one.
pub fn read(files: &[PathBuf]) -> Result<Vec<Node>, String> {
    let standard_input = [PathBuf::from("-")];
    let mut nodes = Vec::new();
    for file in if files.is_empty() { &standard_input } else { files } {
        let label = if file == "-" { "standard input".into() } else { text::path(file) };
        nodes.append(&mut bytes(file).and_then(parse).map_err(|cause| format!("{label}: {cause}"))?);
    }
    Ok(nodes)
}

fn bytes(path: &Path) -> Result<Vec<u8>, String> {
    let too_large = || format!("it is larger than the limit of {} MiB", SIZE_LIMIT >> 20);
    let mut bytes = Vec::new();
    let input: Box<dyn Read> = if path != "-" {
        let file = File::open(path).map_err(|error| error.to_string())?;
        if file.metadata().is_ok_and(|metadata| metadata.len() > SIZE_LIMIT) {
            return Err(too_large());
        }
        Box::new(file)
    } else if std::io::stdin().is_terminal() {
        return Err("it is a terminal; name a file, or try: kubectl get nodes -o json | node-gate check".into());
    } else {
        Box::new(std::io::stdin())
    };
    let size = input.take(SIZE_LIMIT + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if size as u64 > SIZE_LIMIT { Err(too_large()) } else { Ok(bytes) }
}

fn parse(bytes: Vec<u8>) -> Result<Vec<Node>, String> {
    let text = decode::text(bytes)?;
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    let documents = documents::<ObjectOf<Node>>(&text).map_err(|cause| foreign_kind(&text).unwrap_or(cause))?;
    let mut nodes = Vec::new();
    for document in documents {
        collect(document, false, &mut nodes)?;
    }
    if nodes.is_empty() { Err("it holds no Nodes".into()) } else { Ok(nodes) }
}

fn collect(object: ObjectOf<Node>, in_node_list: bool, nodes: &mut Vec<Node>) -> Result<(), String> {
    // The API server leaves out the kind of a NodeList's items.
    match if in_node_list && object.kind.is_empty() { "Node" } else { &object.kind } {
        "Node" if object.metadata.name.is_empty() => return Err("it holds a Node with no metadata.name".into()),
        "Node" => nodes.push(Node::from_object(object)),
        kind @ ("List" | "NodeList") => {
            let is_node_list = kind == "NodeList";
            object.items.into_iter().try_for_each(|item| collect(item, is_node_list, nodes))?;
        }
        kind => return Err(not_a_node(kind)),
    }
    Ok(())
}

fn not_a_node(kind: &str) -> String {
    match kind {
        "" => "it holds an object with no kind; expected a Node, List or NodeList".into(),
        kind => format!("it holds a {}; expected a Node, List or NodeList", text::quote(kind)),
    }
}

/// Another kind of object may fail to parse as a Node. Its kind is then the better explanation.
fn foreign_kind(text: &str) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Kinds {
        kind: String,
        #[serde(deserialize_with = "or_default")]
        items: Vec<Kinds>,
    }
    let documents = documents::<Kinds>(text).ok()?;
    let mut objects = documents.iter().flat_map(|document| std::iter::once(document).chain(&document.items));
    objects
        .find(|object| !["", "Node", "List", "NodeList"].contains(&&*object.kind))
        .map(|object| not_a_node(&object.kind))
}

fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return yaml_documents(text);
    }
    if is_too_deep(text) {
        return Err(too_deep());
    }
    if text.trim_start().starts_with('[') {
        return Err("it is a bare array; expected a Node, List or NodeList".into());
    }
    serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().or_else(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        if error.is_eof() {
            Err(format!("the JSON is cut short at {place}"))
        } else if error.is_data() {
            Err(misshapen(&place))
        } else {
            // YAML can begin with a brace too.
            yaml_documents(text).map_err(|_| format!("it is not valid JSON: {error}"))
        }
    })
}

/// The parsers' own words are left out, because they quote the input, which may be a file of secrets.
fn misshapen(place: &str) -> String {
    format!("the value at {place} has the wrong type for a Node, or its key is repeated")
}

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {DEPTH_LIMIT} levels")
}

/// serde_json skips the fields that we do not read with no limit on their depth.
fn is_too_deep(json: &str) -> bool {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => _ = bytes.next(),
            b'{' | b'[' if !in_string && depth == DEPTH_LIMIT => return true,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

fn yaml_documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    use serde_saphyr::Error;
    use serde_saphyr::budget::BudgetBreach;
    // The file's size bounds what is spelt out. The limit on aliases bounds the rest.
    let options = serde_saphyr::options! {
        with_snippet: false,
        alias_limits: decode::alias_limits(),
        budget: serde_saphyr::budget! {
            max_depth: DEPTH_LIMIT,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: SIZE_LIMIT as usize,
        },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let place = decode::place(&error);
        let mut cause = error.without_snippet();
        while let Error::AliasError { error, .. } = cause {
            cause = error;
        }
        match cause {
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
                "its YAML aliases expand past the limit".into()
            }
            Error::DuplicateMappingKey { .. } => {
                format!("a key is repeated at {place}; put --- between YAML documents")
            }
            Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => too_deep(),
            Error::ExternalMessage { .. } => format!("it is not valid YAML at {place}"),
            _ if text.trim_start().starts_with("NAME ") => {
                "it is kubectl's table; add -o json to the kubectl command".into()
            }
            _ => misshapen(&place),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{damaged, seeded};
    use proptest::prelude::*;

    const JSON: &str = r#"{"kind":"List","items":[{"kind":"Node","metadata":{"name":"a","labels":{"b":"c"}},"spec":{"taints":[{"key":"d"}]},
        "status":{"conditions":[{"type":"Ready","status":"True","lastTransitionTime":"9999-12-31T23:59:59Z"}],"daemonEndpoints":{"kubeletEndpoint":{"Port":10250}}}}]}"#;
    const YAML: &str = "kind: Node\nmetadata: &m\n  name: a\nstatus:\n  conditions:\n  - {type: Ready, status: 'True', lastTransitionTime: 2020-01-01T00:00:00Z}\n";

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damaged_input_gives_named_nodes_or_a_cause(
            bytes in prop_oneof![damaged(JSON), damaged(YAML), any::<Vec<u8>>()],
        ) {
            match parse(bytes) {
                Ok(nodes) => {
                    prop_assert!(!nodes.is_empty() && nodes.iter().all(|node| !node.name.is_empty()));
                    nodes.iter().flat_map(|node| &node.conditions).for_each(|condition| _ = condition.age(std::time::UNIX_EPOCH));
                }
                Err(cause) => prop_assert!(!cause.is_empty()),
            }
        }
    }
}
