//! Label selectors. They are parsed here, not by the server, so that a malformed one fails at once.

use super::node_name::is_dns_name;
use super::object::Labels;
use super::object::placement::Requirement;
use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct Selector {
    pub text: String,
    terms: Vec<Requirement>,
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
    pub fn into_required_labels(self) -> Labels {
        let required = self
            .terms
            .into_iter()
            .filter(|it| it.operator == "In" && it.values.len() == 1);
        required.map(|it| (it.key, it.values.concat())).collect()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.terms.iter().all(|term| term.is_met_by(labels.get(&term.key)))
    }
}

fn term(text: &str) -> Result<Requirement, String> {
    let text = text.trim();
    let requirement = |key: String, operator: &str, values: Vec<String>| {
        let operator = operator.to_owned();
        Requirement { key, operator, values }
    };
    if let Some(name) = text.strip_prefix('!') {
        return Ok(requirement(key(name.trim())?, "DoesNotExist", Vec::new()));
    }
    let key_end = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c));
    let (name, rest) = text.split_at(key_end.unwrap_or(text.len()));
    let (name, rest) = (key(name)?, rest.trim());
    let after = |operator: &str| rest.strip_prefix(operator).map(str::trim);
    let (operator, values) = match rest {
        "" => ("Exists", Vec::new()),
        _ if let Some(operand) = after("!=") => ("NotIn", vec![value(operand)?]),
        _ if let Some(operand) = after("==").or(after("=")) => ("In", vec![value(operand)?]),
        _ if let Some(operand) = after("notin") => ("NotIn", set(operand)?),
        _ if let Some(operand) = after("in") => ("In", set(operand)?),
        _ if let Some(operand) = after(">") => ("Gt", vec![number(operand)?]),
        _ if let Some(operand) = after("<") => ("Lt", vec![number(operand)?]),
        _ => return Err(format!("after '{name}', expected =, !=, in (...) or notin (...)")),
    };
    Ok(requirement(name, operator, values))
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

fn number(text: &str) -> Result<String, String> {
    let number = text.parse::<i64>();
    number.map_or_else(|_| Err(format!("'{text}' is not a whole number")), |_| value(text))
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
