//! Renders the BOSH job with Ruby's ERB.

use super::{Gate, Run, repository};
use std::path::Path;

pub fn render(properties: &str, into: impl AsRef<Path>, is_bootstrap: bool) -> Run {
    let ruby = Gate::new("ruby").arg(repository("tests/rig/render-job.rb")).arg(repository("jobs/node-gate"));
    ruby.arg(into.as_ref()).args(if is_bootstrap { "bootstrap" } else { "" }).input(properties).run()
}
