//! Label selectors. They are parsed here, not by the server, so that a malformed one fails at once.

use crate::snapshot::{Labels, is_dns_name};

/// The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub text: String,
    terms: Vec<(String, Test)>,
}

#[derive(Clone, Debug)]
enum Test {
    Exists,
    Missing,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, String> {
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
        Ok(Self { text: text.to_owned(), terms })
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.terms.iter().all(|(key, test)| {
            let value = labels.get(key);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Exists => value.is_some(),
                Test::Missing => value.is_none(),
                Test::In(values) => value.is_some_and(|value| values.contains(value)),
                Test::NotIn(values) => !value.is_some_and(|value| values.contains(value)),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

fn term(text: &str) -> Result<(String, Test), String> {
    let text = text.trim();
    if let Some(name) = text.strip_prefix('!') {
        return Ok((key(name.trim())?, Test::Missing));
    }
    let key_end = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(text.len());
    let (name, rest) = text.split_at(key_end);
    let rest = rest.trim();
    let after = |operator: &str| rest.strip_prefix(operator).map(str::trim);
    let test = if rest.is_empty() {
        Test::Exists
    } else if let Some(operand) = after("!=") {
        Test::NotIn(vec![value(operand)?])
    } else if let Some(operand) = after("==").or(after("=")) {
        Test::In(vec![value(operand)?])
    } else if let Some(operand) = after("notin") {
        Test::NotIn(set(operand)?)
    } else if let Some(operand) = after("in") {
        Test::In(set(operand)?)
    } else if let Some(operand) = after(">") {
        Test::Above(number(operand)?)
    } else if let Some(operand) = after("<") {
        Test::Below(number(operand)?)
    } else {
        return Err(format!("after '{name}', expected =, !=, in (...) or notin (...)"));
    };
    Ok((key(name)?, test))
}

fn key(text: &str) -> Result<String, String> {
    let is_valid = match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_word(name),
        None => is_label_word(text),
    };
    is_valid.then(|| text.to_owned()).ok_or_else(|| format!("'{text}' is not a label key"))
}

fn value(text: &str) -> Result<String, String> {
    let is_valid = text.is_empty() || is_label_word(text);
    is_valid.then(|| text.to_owned()).ok_or_else(|| format!("'{text}' is not a label value"))
}

fn number(text: &str) -> Result<i64, String> {
    value(text)?.parse().map_err(|_| format!("'{text}' is not a whole number"))
}

fn set(text: &str) -> Result<Vec<String>, String> {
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
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_selector_panics(text in "([a-c/.é ,()!=<>0-9]|in|notin){0,12}") {
            if let Ok(selector) = Selector::parse(&text) {
                let wants_a_label = selector.terms.iter().any(|(_, test)| !matches!(test, Test::Missing | Test::NotIn(_)));
                prop_assert_eq!(selector.matches(&Labels::new()), !wants_a_label);
            }
        }
    }
}
