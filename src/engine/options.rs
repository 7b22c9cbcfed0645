//! The flags that every command takes.

use crate::api::NodeName;
use crate::connect::Source;
use clap::{Args, ValueEnum};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args, Clone)]
pub struct ThisNode {
    /// The Node's name [default: NODE_NAME, the name in the kubelet's credential, or the host name]
    #[arg(long, value_name = "NAME")]
    pub node: Option<NodeName>,
}

// For a command that is about one node, and has no flags of its own.
#[derive(Args)]
pub struct NodeOptions {
    #[command(flatten)]
    pub this: ThisNode,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Args, Clone)]
pub struct Live {
    /// Hard limit on the whole process: 90s, 5m, or bare seconds
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_timeout)]
    pub timeout: Duration,
    /// How long a command may go without progress, where that and not the timeout is its usual limit.
    #[arg(skip)]
    pub patience: Option<Duration>,
    #[command(flatten)]
    pub source: Source,
    /// Exit 0 as soon as this file exists and was touched within the last hour
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    pub bypass_file: Option<PathBuf>,
    /// Heed the bypass file only if it was touched after this one
    #[arg(long, value_name = "PATH", requires = "bypass_file", hide_short_help = true)]
    pub bypass_after: Option<PathBuf>,
    /// Report as usual, but exit 0 in place of 1 or 3
    #[arg(long)]
    pub warn_only: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args, Clone)]
pub struct Output {
    /// The verdict's format
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        value_enum,
        default_value = "text"
    )]
    pub format: Format,
    /// Print no progress
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Far from the sizes at which clock arithmetic overflows.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text.contains('M') {
        return Err("a capital M would mean months; write minutes as 5m".into());
    }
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

fn parse_timeout(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        Duration::ZERO => Err("it must be above 0, which some tools read as 'once' and others as 'for ever'".into()),
        timeout => Ok(timeout),
    }
}
