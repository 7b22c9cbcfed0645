//! Label selectors. They are parsed here, not by the server, so that a malformed one fails at once.

use super::node_name::is_dns_name;
use kube::core::{Expression, SelectorExt};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct Selector {
    pub text: String,
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
enum Term {
    Set(Expression),
    /// `key>N` or `key<N`, which the API server takes and kube has no expression for.
    Bound(String, Ordering, i64),
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() {
            return Err("it is empty".into());
        }
        let mut in_parentheses = false;
        let ends_term = |character: char| {
            in_parentheses = character == '(' || (in_parentheses && character != ')');
            character == ',' && !in_parentheses
        };
        let terms = text.split(ends_term).map(term).collect::<Result<_, _>>()?;
        Ok(Self {
            text: text.to_owned(),
            terms,
        })
    }
}

impl Selector {
    /// The labels that it requires to have one value.
    pub fn into_required_labels(self) -> BTreeMap<String, String> {
        let required = |term| match term {
            Term::Set(Expression::Equal(key, value)) => Some((key, value)),
            _ => None,
        };
        self.terms.into_iter().filter_map(required).collect()
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.terms.iter().all(|term| match term {
            Term::Set(expression) => expression.matches(labels),
            Term::Bound(key, side, bound) => labels
                .get(key)
                .and_then(|value| value.parse::<i64>().ok())
                .is_some_and(|n| n.cmp(bound) == *side),
        })
    }
}

fn term(text: &str) -> Result<Term, String> {
    let text = text.trim();
    if let Some(name) = text.strip_prefix('!') {
        return Ok(Term::Set(Expression::DoesNotExist(key(name.trim())?)));
    }
    let key_end = text
        .find(|c: char| c.is_whitespace() || "=!<>(".contains(c))
        .unwrap_or(text.len());
    let (name, rest) = text.split_at(key_end);
    let (name, rest) = (key(name)?, rest.trim());
    let after = |operator: &str| rest.strip_prefix(operator).map(str::trim);
    Ok(if rest.is_empty() {
        Term::Set(Expression::Exists(name))
    } else if let Some(operand) = after("!=") {
        Term::Set(Expression::NotEqual(name, value(operand)?))
    } else if let Some(operand) = after("==").or(after("=")) {
        Term::Set(Expression::Equal(name, value(operand)?))
    } else if let Some(operand) = after("notin") {
        Term::Set(Expression::NotIn(name, set(operand)?))
    } else if let Some(operand) = after("in") {
        Term::Set(Expression::In(name, set(operand)?))
    } else if let Some(operand) = after(">") {
        Term::Bound(name, Ordering::Greater, number(operand)?)
    } else if let Some(operand) = after("<") {
        Term::Bound(name, Ordering::Less, number(operand)?)
    } else {
        return Err(format!("after '{name}', expected =, !=, in (...) or notin (...)"));
    })
}

fn key(text: &str) -> Result<String, String> {
    let is_valid = match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_word(name),
        None => is_label_word(text),
    };
    is_valid
        .then(|| text.to_owned())
        .ok_or_else(|| format!("'{text}' is not a label key"))
}

fn value(text: &str) -> Result<String, String> {
    let is_valid = text.is_empty() || is_label_word(text);
    is_valid
        .then(|| text.to_owned())
        .ok_or_else(|| format!("'{text}' is not a label value"))
}

fn number(text: &str) -> Result<i64, String> {
    value(text)?
        .parse()
        .map_err(|_| format!("'{text}' is not a whole number"))
}

fn set(text: &str) -> Result<BTreeSet<String>, String> {
    let inside = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let inside = inside.ok_or("the values of in and notin go in parentheses")?;
    inside.split(',').map(|item| value(item.trim())).collect()
}

fn is_label_word(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::Selector;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_selector_panics_and_only_negations_match_no_labels(text in "([a-c/.é ,()!=<>0-9]|in|notin){0,12}") {
            if let Ok(selector) = text.parse::<Selector>() {
                let has_negation = text.contains('!') || text.contains("notin");
                prop_assert!(has_negation || !selector.matches(&Default::default()));
            }
        }
    }
}
