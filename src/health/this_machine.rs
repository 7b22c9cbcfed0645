//! Looks for this machine under another name, when no Node has the one that was given.

use super::registration::NodeOfThisMachine;
use crate::engine::Context;
use crate::host;

pub async fn find_by_boot_id(cx: &Context) -> NodeOfThisMachine {
    let boot_id = host::boot_id()?;
    let names = cx
        .peers()
        .nodes(None, |node| node.has_boot_id(&boot_id).then_some(node.name))
        .await?;
    Ok(names.into_iter().flatten().next())
}
