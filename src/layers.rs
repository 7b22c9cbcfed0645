//! Holds the tree to its layers, which docs/development.md draws.

use std::path::{Path, PathBuf};

/// Each may import only those that come after it.
const LAYERS: &str = "cli manifests hook update/pre_stop update/post_start update/park update/reset update/shared_options \
    update/drain update/surge update/turn update/canary update/baseline update/survey update/workloads update/lifecycle deregister \
    fleet health state liveness engine host api connect blocking decode fault text";

fn source_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { source_files(&path) } else { vec![path] })
        .collect()
}

fn layer_of(module: &[&str]) -> Option<usize> {
    LAYERS
        .split_whitespace()
        .position(|layer| module.starts_with(&layer.split('/').collect::<Vec<_>>()))
}

/// The modules that a file names by `crate::` or `super::`, as far as two levels from the root.
fn imports<'a>(module: &[&'a str], text: &'a str) -> Vec<Vec<&'a str>> {
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    let first_word = |text: &'a str| {
        text.trim_start()
            .split(|character| !is_in_name(character))
            .next()
            .unwrap_or_default()
    };
    let mut found = Vec::new();
    for (root, base) in [("crate::", &module[..0]), ("super::", &module[..module.len() - 1])] {
        for (place, _) in text.match_indices(root) {
            let (mut path, mut rest) = (base.to_vec(), &text[place + root.len()..]);
            while let Some(after) = rest
                .strip_prefix(first_word(rest))
                .and_then(|rest| rest.strip_prefix("::"))
            {
                path.push(first_word(rest));
                rest = after;
            }
            let last_names = rest
                .strip_prefix('{')
                .and_then(|rest| rest.split('}').next())
                .unwrap_or(first_word(rest));
            found.extend(
                last_names
                    .split(',')
                    .map(|name| [&path[..], &[first_word(name)]].concat()),
            );
        }
    }
    found
}

#[test]
fn no_import_runs_upward() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut checked = 0;
    for file in source_files(&root) {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<&str> = name
            .to_str()
            .unwrap()
            .split('/')
            .filter(|part| *part != "mod")
            .collect();
        if matches!(module[..], ["lib" | "main" | "testing" | "layers" | "update"]) {
            continue;
        }
        let own = layer_of(&module).unwrap_or_else(|| panic!("{} is in no layer", name.display()));
        for import in imports(&module, &std::fs::read_to_string(&file).unwrap()) {
            let Some(layer) = layer_of(&import) else { continue };
            assert!(layer >= own, "{} imports {}", name.display(), import.join("::"));
            checked += 1;
        }
    }
    assert!(checked > 500, "only {checked} imports were found");
}
