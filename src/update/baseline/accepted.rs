//! `--accept-loss`: the losses that are only a note.

use crate::api::object::node::parse_quantity;
use crate::engine::{Check, Finding};
use crate::health::rules::{Glob, covers};
use crate::text;
use crate::update::workloads::split_name;
use clap::Args;
use std::str::FromStr;

#[derive(Args, Clone, Debug, Default)]
pub struct AcceptedLosses {
    /// Pass although the node has lost this, by its name in the report, such as daemonset/monitoring/* or nvidia.com/gpu=4 (repeats)
    #[arg(long, value_name = "GLOB[=N]")]
    accept_loss: Vec<AcceptedLoss>,
}

#[derive(Clone, Debug)]
struct AcceptedLoss {
    names: [Glob; 1],
    /// The least that has to be left.
    least: f64,
}

impl FromStr for AcceptedLoss {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (names, least) = text.split_once('=').unwrap_or((text, "0"));
        let least =
            parse_quantity(least.trim()).ok_or("after = comes the least that has to be left, such as 1 or 64Gi")?;
        Ok(Self {
            names: [names.parse()?],
            least,
        })
    }
}

fn is_workload(name: &str) -> bool {
    split_name(name).is_some_and(|(kind, ..)| !["daemonset", "pod"].contains(&kind))
}

impl AcceptedLosses {
    /// Whether it may be lost altogether.
    pub fn accepts(&self, name: &str) -> bool {
        self.accepts_fall_to(name, 0.0)
    }

    pub fn accepts_fall_to(&self, name: &str, left: f64) -> bool {
        self.accept_loss
            .iter()
            .any(|accepted| left >= accepted.least && covers(&accepted.names, name))
    }

    /// A loss blocks, unless it is accepted. `repair` is where to look first.
    pub fn loss(&self, check: Check, name: &str, detail: &str, repair: &str) -> Finding {
        self.fall(check, name, "0", detail, repair)
    }

    /// The same, for something of which the quantity `left` remains.
    pub fn fall(&self, check: Check, name: &str, left: &str, detail: &str, repair: &str) -> Finding {
        let amount = parse_quantity(left).unwrap_or(0.0);
        if self.accepts_fall_to(name, amount) {
            return check.note(name, format!("{detail}; accepted"));
        }
        let mut flag = text::shell_word(name);
        // Without its number, a workload's name would let a later drain take it down altogether.
        if amount > 0.0 || is_workload(name) {
            flag = format!("{flag}={}", text::shell_word(left));
        }
        check.fail(name, detail).next_step(repair).accepted_by(flag)
    }
}
