//! Reads the Nodes that `check` is given.

mod syntax;

use crate::api::Node;
use crate::api::object::bounded::{self, Field};
use crate::api::object::{Metadata, Slim, node};
use crate::{decode, text};
use serde::{Deserialize, Deserializer};
use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use syntax::Syntax;

/// A 5,000-node dump from kubectl is about 70 MiB.
const SIZE_LIMIT: u64 = 512 << 20;

/// The same dump is about 40 MiB in YAML, which takes far longer to parse.
const YAML_SIZE_LIMIT: u64 = 128 << 20;

const EXPECTED: &str = "expected a Node, List or NodeList";

pub struct Saved {
    pub node: Node,
    /// What its file leaves in doubt.
    pub remarks: Vec<String>,
}

/// A Node, or a list of documents.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    #[serde(deserialize_with = "known_kind")]
    kind: String,
    #[serde(deserialize_with = "Field::read")]
    metadata: Metadata,
    #[serde(deserialize_with = "Field::read")]
    spec: node::Spec,
    #[serde(deserialize_with = "Field::read")]
    status: node::Status,
    #[serde(deserialize_with = "Field::read")]
    items: Vec<Document>,
}

/// One reply of the API server's to a list.
struct Page {
    file: String,
    /// All the pages of a list have the same.
    version: String,
    items: usize,
    is_last: bool,
    remaining: Option<usize>,
}

#[derive(Default)]
struct Input {
    nodes: Vec<Saved>,
    pages: Vec<Page>,
    /// The file being read, and where in `nodes` each of its Nodes is, by name and uid, with how often it has come.
    file: String,
    places: HashMap<(String, String), (usize, usize)>,
}

/// Every Node in the files, or on standard input. There is at least one.
pub fn read(files: &[PathBuf]) -> Result<Vec<Saved>, String> {
    let (standard_input, mut input) = ([PathBuf::from("-")], Input::default());
    bounded::sync_scope(|| {
        (if files.is_empty() { &standard_input } else { files })
            .iter()
            .try_for_each(|file| {
                input.file = if file == "-" {
                    "standard input".into()
                } else {
                    text::path(file)
                };
                let added = whole(file)
                    .map_err(|error| error.to_string())
                    .and_then(|text| input.add(&text));
                added.map_err(|cause| format!("{}: {cause}", input.file))
            })
    })?;
    match unfinished(&input.pages) {
        Some(page) => Err(format!(
            "{}: it is one page of a longer list, and the next is missing; give every page, \
             or save the list with kubectl get nodes -o json",
            page.file
        )),
        None => Ok(input.nodes),
    }
}

fn whole(path: &Path) -> io::Result<String> {
    if path != "-" {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        within_limit(BufReader::new(file), size)
    } else if io::stdin().is_terminal() {
        Err(io::Error::other(
            "it is a terminal; name a file, or try: kubectl get nodes -o json | node-gate check",
        ))
    } else {
        within_limit(io::stdin().lock(), 0)
    }
}

/// A file's size is known beforehand, so it is refused unread. A pipe, whose size is 0, is read up to the limit.
fn within_limit(mut input: impl BufRead, size: u64) -> io::Result<String> {
    let first = input.fill_buf()?.iter().find(|byte| byte.is_ascii_graphic());
    let is_yaml = first.is_some_and(|first| *first != b'{');
    let limit = if is_yaml { YAML_SIZE_LIMIT } else { SIZE_LIMIT };
    let text = if size > limit {
        Err(decode::too_large(limit))
    } else {
        decode::long_text(input, limit)
    };
    match text {
        Err(error) if is_yaml && error.kind() == io::ErrorKind::FileTooLarge => {
            Err(io::Error::other(syntax::too_much_yaml()))
        }
        text => text,
    }
}

/// A page whose next one is not there.
fn unfinished(pages: &[Page]) -> Option<&Page> {
    let follows = |next: &Page, page: &Page| match page.remaining {
        Some(remaining) => next.remaining.unwrap_or(0).saturating_add(next.items) == remaining,
        None => next.is_last,
    };
    let has_next = |page: &Page| {
        pages
            .iter()
            .any(|next| !std::ptr::eq(next, page) && next.version == page.version && follows(next, page))
    };
    pages.iter().find(|page| !page.is_last && !has_next(page))
}

impl Input {
    fn add(&mut self, text: &str) -> Result<(), String> {
        let (documents, syntax) =
            syntax::documents::<Document>(text).map_err(|cause| match (bounded::excess(), FOREIGN_KIND.take()) {
                (Some(excess), _) => format!("it {excess}"),
                (None, Some(kind)) => not_a_node(&kind),
                (None, None) => cause,
            })?;
        // JSON that is cut short does not parse, but YAML can end after any line. kubectl writes nodeInfo last.
        let may_be_cut = syntax == Syntax::Yaml
            && documents
                .last()
                .is_some_and(|last| !last.items.last().unwrap_or(last).status.has_node_info());
        self.places.clear();
        let mut last = None;
        for document in documents {
            last = self.collect(document, false)?.or(last);
        }
        let last = last.ok_or("it holds no Nodes")?;
        if may_be_cut {
            self.nodes[last]
                .remarks
                .push("it has no nodeInfo, so the file may be cut short".into());
        }
        Ok(())
    }

    /// Returns the place of the document's last Node.
    fn collect(&mut self, document: Document, in_node_list: bool) -> Result<Option<usize>, String> {
        let Document {
            kind,
            metadata,
            spec,
            status,
            items,
        } = document;
        // The API server leaves out the kind of a NodeList's items.
        match if in_node_list && kind.is_empty() { "Node" } else { &kind } {
            "Node" if metadata.name.is_empty() => Err("it holds a Node with no metadata.name".into()),
            "Node" => Ok(Some(self.keep(Node::new(metadata, spec, status)))),
            "List" | "NodeList" => {
                self.pages.push(Page {
                    file: self.file.clone(),
                    items: items.len(),
                    is_last: metadata.next_page.is_empty(),
                    remaining: metadata.remaining_item_count,
                    version: metadata.resource_version,
                });
                items
                    .into_iter()
                    .try_fold(None, |last, item| Ok(self.collect(item, kind == "NodeList")?.or(last)))
            }
            // kubectl writes a list's kind after its items.
            "" if !items.is_empty() => Err(format!(
                "it holds items but no kind, so it may be cut short; {EXPECTED}"
            )),
            "" => Err(format!(
                "it holds an object with no kind; {EXPECTED}, as from kubectl get nodes -o json"
            )),
            kind => Err(not_a_node(kind)),
        }
    }

    /// `kubectl get --watch` saves every version of a Node, and the last is the one that counts.
    fn keep(&mut self, node: Node) -> usize {
        let (place, versions) = self
            .places
            .entry((node.name.clone(), node.uid.clone()))
            .or_insert((self.nodes.len(), 0));
        *versions += 1;
        if *versions == 1 {
            self.nodes.push(Saved {
                node,
                remarks: Vec::new(),
            });
        } else {
            let remark = format!("the file holds {versions} versions of this Node, and the last is judged");
            self.nodes[*place] = Saved {
                node,
                remarks: vec![remark],
            };
        }
        *place
    }
}

fn not_a_node(kind: &str) -> String {
    // The quotes show a stray space.
    let kind = text::quote(&format!("\"{kind}\""));
    format!("it holds an object of kind {kind}; {EXPECTED}")
}

thread_local! {
    /// What stopped the parser. Its own error is never shown, since that may quote a secret.
    static FOREIGN_KIND: Cell<Option<String>> = const { Cell::new(None) };
}

/// Stops at another kind of object, whose fields would otherwise fail as a Node's, with a worse explanation.
fn known_kind<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let kind = String::read(input)?;
    if ["", "Node", "List", "NodeList"].contains(&&*kind) {
        return Ok(kind);
    }
    FOREIGN_KIND.set(Some(kind));
    Err(serde::de::Error::custom("another kind"))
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
            let mut input = Input::default();
            match decode::text(&bytes[..], SIZE_LIMIT).map_err(|error| error.to_string()).and_then(|text| input.add(&text)) {
                Ok(()) => {
                    prop_assert!(!input.nodes.is_empty() && input.nodes.iter().all(|saved| !saved.node.name.is_empty()));
                    input.nodes.iter().flat_map(|saved| &saved.node.conditions).for_each(|condition| _ = condition.age(std::time::UNIX_EPOCH));
                }
                Err(cause) => prop_assert!(!cause.is_empty()),
            }
        }
    }
}
