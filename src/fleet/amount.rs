//! A number of nodes, as `--max-unavailable` and `--min-ready` take it.

use std::str::FromStr;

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
