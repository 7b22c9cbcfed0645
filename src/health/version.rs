//! `--kubelet-version`: the upgrade really happened.

use crate::api::Node;
use crate::engine::{Check, Finding};
use crate::text;

pub fn judge(want: &str, node: &Node) -> Finding {
    let found = if node.kubelet_version.is_empty() {
        "not reported".into()
    } else {
        text::quote(&node.kubelet_version)
    };
    let detail = format!("{found}, want v{want}");
    if matches(&node.kubelet_version, want) {
        return Check::Version.pass("kubelet version", detail);
    }
    let finding = Check::Version.fail("kubelet version", &detail);
    finding.brief(format!("kubelet is {detail}"))
}

fn matches(found: &str, want: &str) -> bool {
    let rest = found.strip_prefix('v').unwrap_or(found).strip_prefix(want);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+', '-']))
}

/// A version without its leading `v`.
pub fn parse(text: &str) -> Result<String, String> {
    let version = text.trim().strip_prefix(['v', 'V']).unwrap_or(text.trim());
    let numbers = version.split(['-', '+']).next().unwrap_or_default();
    if numbers.strip_prefix("1.").is_some_and(|minor| minor.len() == 1) {
        return Err("no kubelet is that old, but YAML reads 1.30 as the number 1.3. Quote it where it is set".into());
    }
    let is_valid = numbers.split('.').all(|number| number.parse::<u32>().is_ok())
        && version.ends_with(|c: char| c.is_ascii_alphanumeric())
        && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+-".contains(c));
    is_valid
        .then(|| version.to_owned())
        .ok_or_else(|| "expected a version such as 1.34, v1.34.3 or v1.34.3+k3s1".into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_matches_as_far_as_it_goes_in_whole_parts() {
        for want in ["1", "1.34", "1.34.3", "1.34.3+k3s10"] {
            assert!(super::matches("v1.34.3+k3s10", want), "{want}");
        }
        for want in ["1.3", "1.34.30", "1.34.3+k3s1", "1.33"] {
            assert!(!super::matches("v1.34.3+k3s10", want), "{want}");
        }
    }
}
