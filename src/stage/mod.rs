//! The things that commands wait for. Each reads its own facts, and has `check` judge them.

pub mod drained;
pub mod fleet;
pub mod healthy;
pub mod inventory;
mod network;
pub mod own_node;
#[cfg(test)]
mod properties;
pub mod removal;
pub mod restored;
pub mod spare;
pub mod turn;

use crate::check::registration::Namesake;
use crate::host;
use crate::run::Context;

/// Looks for this machine under another name.
async fn namesake(cx: &Context) -> Namesake {
    let boot_id = host::boot_id()?;
    let names = cx
        .peers()
        .nodes(None, |node| node.has_boot_id(&boot_id).then_some(node.name))
        .await?;
    Ok(names.into_iter().flatten().next())
}
