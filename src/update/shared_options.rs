//! The flags that `pre-stop` and `post-start` both take.

use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct SharedOptions {
    /// For hooks that run at every start: leave alone a turn or a drain that was not begun under this name
    #[arg(long, value_name = "NAME", value_parser = parse_owner, hide_short_help = true)]
    pub owner: Option<String>,
    /// The kubeconfig for reading other nodes and their pods [default: the main one]
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    pub peers_kubeconfig: Option<PathBuf>,
}

fn parse_owner(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    if name.is_empty() || name.len() > 63 || name.chars().any(char::is_control) {
        return Err("expected a name of 1 to 63 bytes");
    }
    Ok(name.to_owned())
}
