//! Puts advice into the words of the tool that runs the gate, where flags and commands go by other names.

use crate::text;
use std::sync::LazyLock;

/// From the lines `FROM=TO` of `NODE_GATE_WORDING`.
static REPLACEMENTS: LazyLock<String> = LazyLock::new(|| std::env::var("NODE_GATE_WORDING").unwrap_or_default());

pub fn reword(next_step: &str) -> String {
    text::clean(&replace_words(next_step, &REPLACEMENTS))
}

/// The tool's command that gives the next run this flag, if it has one.
pub fn command_to_give(flag: &str) -> Option<String> {
    let template = std::env::var("NODE_GATE_FLAGS_COMMAND").ok()?;
    // The template has quotes of its own.
    let needs_no_quotes = !flag.contains('\'');
    (needs_no_quotes && template.contains("{flags}")).then(|| template.replace("{flags}", flag))
}

fn replace_words(text: &str, replacements: &str) -> String {
    let is_in_word = |character: char| character.is_alphanumeric() || "-/".contains(character);
    let (mut out, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let is_here = |from: &str| {
            rest.strip_prefix(from)
                .is_some_and(|after| !after.starts_with(is_in_word))
        };
        let longest = replacements
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(from, _)| !from.is_empty() && !out.ends_with(is_in_word) && is_here(from))
            .max_by_key(|(from, _)| from.len());
        let unchanged = &rest[..next.len_utf8()];
        let (from, to) = longest.unwrap_or((unchanged, unchanged));
        out.push_str(to);
        rest = &rest[from.len()..];
    }
    out
}

#[test]
fn only_whole_words_are_replaced_and_the_longest_wins() {
    let replacements = "--ignore=ignore\nnode-gate=gate\nnode-gate park=bin/park\n=empty\nno sign";
    assert_eq!(
        replace_words(
            "é --ignore-taint a; --ignore b; /bin/node-gate park; node-gate park",
            replacements
        ),
        "é --ignore-taint a; ignore b; /bin/node-gate park; bin/park"
    );
}
