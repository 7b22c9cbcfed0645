//! The flags that change the health rules.

use crate::api::READY;
use clap::Args;
use std::str::FromStr;
use wildmatch::WildMatch;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Health rules")]
pub struct Rules {
    /// Conditions that must be True where present (repeats)
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    pub positive: Vec<Glob>,
    /// Conditions that must be False where present, whatever their name says (repeats)
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    pub negative: Vec<Glob>,
    /// Conditions that never block; never covers Ready (repeats)
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    pub ignore: Vec<Glob>,
    /// A condition that must be present, with its healthy status or the one given (repeats)
    #[arg(long, value_name = "TYPE[=STATUS]")]
    pub require: Vec<Requirement>,
    /// Read nothing into a condition's name: Ready must be True and all else False
    #[arg(long, hide_short_help = true)]
    pub strict: bool,
    /// Taint keys that never block (repeats)
    #[arg(long, value_name = "GLOB", value_parser = taint_key, hide_short_help = true)]
    pub ignore_taint: Vec<Glob>,
    /// Taint keys that block, besides the start-up and fault taints (repeats)
    #[arg(long, value_name = "GLOB", value_parser = taint_key, hide_short_help = true)]
    pub block_taint: Vec<Glob>,
    /// A cordon blocks
    #[arg(long, hide_short_help = true)]
    pub require_schedulable: bool,
}

impl Rules {
    /// What no single flag's parser can see.
    pub fn validate(&self) -> Result<(), String> {
        if spells_out(&self.ignore, READY) {
            return Err("--ignore cannot name Ready; to report without blocking, use --warn-only".into());
        }
        if spells_out(&self.negative, READY) {
            return Err("--negative cannot name Ready, which must always be True".into());
        }
        if let Some(both) = self
            .negative
            .iter()
            .find(|glob| spells_out(&self.positive, &glob.0.pattern()))
        {
            return Err(format!("--positive and --negative both name {}", both.0));
        }
        for required in self.require.iter().filter(|required| required.status.is_some()) {
            let mut same_type = self
                .require
                .iter()
                .filter(|other| other.kind.eq_ignore_ascii_case(&required.kind));
            if same_type.any(|other| other.status.is_some() && other.status != required.status) {
                return Err(format!("--require asks for two statuses of {}", required.kind));
            }
        }
        Ok(())
    }
}

/// A pattern with `*` and `?`, matched without regard to case.
#[derive(Clone, Debug)]
pub struct Glob(WildMatch);

impl FromStr for Glob {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(WildMatch::new_case_insensitive(word(text)?)))
    }
}

pub fn covers(globs: &[Glob], name: &str) -> bool {
    globs.iter().any(|glob| glob.0.matches(name))
}

fn spells_out(globs: &[Glob], name: &str) -> bool {
    globs.iter().any(|glob| glob.0.pattern().eq_ignore_ascii_case(name))
}

/// Whether `first` decides on `name`. A name that is spelt out beats a glob; between equals, `first` wins.
pub fn prevails(first: &[Glob], second: &[Glob], name: &str) -> bool {
    spells_out(first, name) || (covers(first, name) && !spells_out(second, name))
}

#[derive(Clone, Debug)]
pub struct Requirement {
    pub kind: String,
    /// `None` asks for the type's healthy status.
    pub status: Option<&'static str>,
}

impl FromStr for Requirement {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, status) = match text.split_once('=') {
            Some((kind, status)) => {
                let known = ["True", "False", "Unknown"]
                    .into_iter()
                    .find(|known| known.eq_ignore_ascii_case(status.trim()));
                (
                    word(kind)?,
                    Some(known.ok_or("the status must be True, False or Unknown")?),
                )
            }
            None => (word(text)?, None),
        };
        if kind.contains(['*', '?']) {
            return Err("it takes one condition type, not a glob");
        }
        if kind.eq_ignore_ascii_case(READY) && status.is_some_and(|status| status != "True") {
            return Err("Ready must always be True");
        }
        Ok(Self {
            kind: kind.to_owned(),
            status,
        })
    }
}

fn taint_key(text: &str) -> Result<Glob, &'static str> {
    if text.contains(['=', ':']) {
        Err("give only the taint's key, with no value or effect")
    } else {
        text.parse()
    }
}

fn word(text: &str) -> Result<&str, &'static str> {
    match text.trim() {
        "" => Err("it is empty"),
        word if word.contains(',') => Err("give one at a time, and repeat the flag for more"),
        word => Ok(word),
    }
}
