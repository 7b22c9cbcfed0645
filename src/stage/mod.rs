//! The things that commands wait for. Each reads its own facts, and has `check` judge them.

pub mod fleet;
pub mod healthy;
#[cfg(test)]
mod properties;
pub mod removal;
pub mod spare;

use crate::check::registration::Namesake;
use crate::host;
use crate::run::Context;

/// Looks for this machine under another name.
async fn namesake(cx: &Context) -> Namesake {
    let boot_id = host::boot_id()?;
    let names = cx.cluster.nodes(None, |node| node.has_boot_id(&boot_id).then_some(node.name)).await?;
    Ok(names.into_iter().flatten().next())
}
