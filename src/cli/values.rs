//! Parsers for the values of single flags.

use crate::policy::{Amount, Requirement};
use crate::snapshot::READY;
use std::time::Duration;

/// Far from the sizes at which clock arithmetic overflows.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // humantime panics on sums near its limit, which take many digits.
        Err(_) if text.chars().filter(char::is_ascii_digit).count() > 11 => None,
        Err(_) => humantime::parse_duration(text).ok(),
    };
    match parsed {
        Some(duration) if duration <= LONGEST => Ok(duration),
        Some(_) => Err("it is longer than a year".into()),
        None => Err("expected a duration such as 90s, 5m or 1h30m, or a number of seconds".into()),
    }
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        Duration::ZERO => Err("it must be above 0, which some tools read as 'once' and others as 'for ever'".into()),
        timeout => Ok(timeout),
    }
}

pub fn amount(text: &str) -> Result<Amount, String> {
    let text = text.trim();
    match (text.parse(), text.strip_suffix('%').map(str::parse)) {
        (Ok(count @ 1..), _) => Ok(Amount::Count(count)),
        (_, Some(Ok(percent @ 0..=100))) => Ok(Amount::Percent(percent)),
        _ => Err("expected a whole number from 1, or a percentage up to 100%".into()),
    }
}

pub fn taint_key(text: &str) -> Result<String, String> {
    if text.contains(['=', ':']) {
        Err("give only the taint's key, with no value or effect".into())
    } else {
        word(text)
    }
}

/// A condition type, a taint key, or a glob over them.
pub fn word(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".into()),
        word if word.contains(',') => Err("give one at a time, and repeat the flag for more".into()),
        word => Ok(word.to_owned()),
    }
}

pub fn requirement(text: &str) -> Result<Requirement, String> {
    let (kind, status) = match text.split_once('=') {
        Some((kind, status)) => {
            let known =
                ["True", "False", "Unknown"].into_iter().find(|known| known.eq_ignore_ascii_case(status.trim()));
            (word(kind)?, Some(known.ok_or("the status must be True, False or Unknown")?))
        }
        None => (word(text)?, None),
    };
    if kind.contains(['*', '?']) {
        return Err("it takes one condition type, not a glob".into());
    }
    if kind.eq_ignore_ascii_case(READY) && status.is_some_and(|status| status != "True") {
        return Err("Ready must always be True".into());
    }
    Ok(Requirement { kind, status })
}

/// A version without its leading `v`.
pub fn version(text: &str) -> Result<String, String> {
    let version = text.trim().strip_prefix(['v', 'V']).unwrap_or(text.trim());
    let numbers = version.split(['-', '+']).next().unwrap_or_default();
    let is_valid = numbers.split('.').all(|number| number.parse::<u32>().is_ok())
        && version.ends_with(|c: char| c.is_ascii_alphanumeric())
        && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+-".contains(c));
    is_valid
        .then(|| version.to_owned())
        .ok_or_else(|| "expected a version such as 1.34, v1.34.3 or v1.34.3+k3s1".into())
}
