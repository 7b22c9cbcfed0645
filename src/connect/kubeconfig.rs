//! Reads a kubeconfig as kubectl does. This is the one place where its many spellings become one.

use super::files;
use crate::fault::Fault;
use crate::{decode, text};
use kube::config::Kubeconfig;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// Keys whose value is a path, relative to the kubeconfig's own folder.
const PATH_KEYS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// Keys that we never use. kube could refuse their values, or refuse to merge on them.
const UNUSED_KEYS: [&str; 3] = ["apiVersion", "preferences", "extensions"];

/// Room for 9,000 clusters with a user and a context each.
const VALUE_LIMIT: usize = 300_000;

/// Each file's last text, and what it gave. Files are read again after every failed request, and on a slow machine a
/// large one outlasts the try that began to parse it. The next try then finds it here.
static PARSED: Mutex<BTreeMap<PathBuf, Parsed>> = Mutex::new(BTreeMap::new());

type Parsed = (String, Result<Kubeconfig, String>);

pub fn read(path: &Path) -> Result<Kubeconfig, Fault> {
    let what = format!("kubeconfig {}", text::path(path));
    let text = files::read(path, &what)?;
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    if parsed.get(&path).is_none_or(|(last_text, _)| *last_text != text) {
        let config = parse(&text, path.parent().unwrap_or(&path));
        parsed.insert(path.clone(), (text, config));
    }
    let (_, config) = &parsed[&path];
    config.clone().map_err(|cause| Fault::new(format!("{what} {cause}")))
}

/// No error quotes the text: the parsers' own messages would show tokens and keys.
pub fn parse(text: &str, folder: &Path) -> Result<Kubeconfig, String> {
    let mut options = decode::yaml_options(files::SIZE_LIMIT, VALUE_LIMIT);
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    // kubectl reads only the first document.
    let first = serde_saphyr::read_with_options(&mut text.as_bytes(), options)
        .next()
        .transpose();
    let invalid = |error: serde_saphyr::Error| {
        let syntax = || {
            format!(
                "is not valid YAML at {}{}",
                decode::place(&error),
                decode::likely_cause(text)
            )
        };
        decode::yaml_limit(&error).unwrap_or_else(syntax)
    };
    let mut config = match first.map_err(invalid)? {
        Some(Value::Object(config)) => config,
        Some(_) => return Err(format!("is not a YAML mapping{}", decode::likely_cause(text))),
        None => Map::new(),
    };
    config.retain(|key, _| !UNUSED_KEYS.contains(&&**key));
    normalise(&mut config, folder);
    serde_path_to_error::deserialize(Value::Object(config))
        .map_err(|error| format!("has a missing or wrongly typed value at {}", error.path()))
}

fn normalise(map: &mut Map<String, Value>, folder: &Path) {
    // Go cannot tell an empty value from one that is not set.
    map.retain(|_, value| !value.is_null() && value != "");
    for (key, value) in map {
        match (&**key, value) {
            ("extensions", Value::Array(extensions)) => {
                extensions.retain(|entry| entry["name"].is_string() && !entry["extension"].is_null())
            }
            ("clusters" | "users" | "contexts" | "env", Value::Array(entries)) => {
                entries.retain(|entry| !entry.is_null());
                for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
                    normalise(entry, folder);
                    entry.entry("name").or_insert("".into());
                }
            }
            (key, Value::Object(inner)) => {
                normalise(inner, folder);
                if key == "context" {
                    inner.entry("cluster").or_insert("".into());
                }
            }
            (key, Value::String(text)) if key.ends_with("-data") => text.retain(|character| !character.is_whitespace()),
            (key, Value::String(text)) if PATH_KEYS.contains(&key) || (key == "command" && text.contains('/')) => {
                *text = folder.join(&*text).to_string_lossy().into_owned();
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{damaged, seeded};
    use proptest::prelude::*;

    const SAMPLE: &str = "current-context: c\ncontexts:\n- name: c\n  context: {cluster: k, user: u}\nclusters:\n- name: k\n  cluster:\n    server: https://a.test\n    \
        certificate-authority: ca.pem\n    tls-server-name: ''\nusers:\n- name: u\n  user:\n    token: MARKEDMARKEDMARKEDMARKED\n    exec: {command: ./p, env: [{name: A, value: ''}]}\n";

    #[test]
    fn paths_become_absolute_and_empty_values_unset() {
        let config = parse(SAMPLE, Path::new("/etc/k")).unwrap();
        let cluster = config.clusters[0].cluster.as_ref().unwrap();
        assert_eq!(cluster.certificate_authority.as_deref(), Some("/etc/k/ca.pem"));
        assert_eq!(cluster.tls_server_name, None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_kubeconfig_neither_panics_nor_leaks(bytes in damaged(SAMPLE)) {
            if let Err(cause) = parse(&String::from_utf8_lossy(&bytes), Path::new("/")) {
                prop_assert!(!cause.contains("MARKED"), "{}", cause);
            }
        }
    }
}
