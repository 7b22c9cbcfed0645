//! Parsers for the values of single flags.

use super::url::Url;
use std::str::FromStr;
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

pub fn server(text: &str) -> Result<String, &'static str> {
    Url::server(text).map(|_| text.to_owned())
}

/// A number of nodes: `N` or `P%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Count(usize),
    Percent(usize),
}

impl Amount {
    pub fn rounded_down(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (total * percent / 100).max(1),
        }
    }

    pub fn rounded_up(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (total * percent).div_ceil(100).max(1),
        }
    }
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        match (text.parse(), text.strip_suffix('%').map(str::parse)) {
            (Ok(count @ 1..), _) => Ok(Self::Count(count)),
            (_, Some(Ok(percent @ 0..=100))) => Ok(Self::Percent(percent)),
            _ => Err("expected a whole number from 1, or a percentage up to 100%"),
        }
    }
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
