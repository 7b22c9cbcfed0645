//! A copy of the record on this machine's disk, for a Node that is deleted and registered anew in its update.

use crate::blocking;
use crate::fault::Fault;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

const DEFAULT_FOLDER: &str = "/var/lib/node-gate";

/// Its file has the uid on the first line, and the record after that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordCopy {
    /// Of the Node that the record was on.
    pub uid: String,
    pub record: String,
}

fn path(node: &str) -> PathBuf {
    // systemd gives a list where a unit has several.
    let given = env::var_os("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next());
    let folder = given.filter(|folder| !folder.as_os_str().is_empty());
    folder
        .unwrap_or_else(|| DEFAULT_FOLDER.into())
        .join(format!("{node:.240}.record"))
}

async fn with_file<T: Send + 'static>(
    verb: &str,
    node: &str,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<Option<T>, Fault> {
    let path = path(node);
    let what = format!("the copy of the record, {}", crate::text::path(&path));
    match blocking::run(&format!("the access to {what},"), move || work(&path)).await? {
        Ok(result) => Ok(Some(result)),
        Err(error) if verb != "write" && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(Fault::new(format!("cannot {verb} {what}: {error}"))
            .next_step("run as root, or set STATE_DIRECTORY to a folder that can be written")),
    }
}

pub async fn read(node: &str) -> Result<Option<RecordCopy>, Fault> {
    let text = with_file("read", node, |path| fs::read(path)).await?;
    Ok(text.map(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        let (uid, record) = text.split_once('\n').unwrap_or_default();
        RecordCopy {
            uid: uid.to_owned(),
            record: record.to_owned(),
        }
    }))
}

pub async fn write(node: &str, copy: &RecordCopy) -> Result<(), Fault> {
    let text = format!("{}\n{}", copy.uid, copy.record);
    let write = move |path: &Path| {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // A power cut may follow, and must not leave half a file.
        let unfinished = path.with_extension("new");
        let mut file = fs::File::create(&unfinished)?;
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        fs::rename(unfinished, path)
    };
    with_file("write", node, write).await.map(drop)
}

pub async fn remove(node: &str) -> Result<(), Fault> {
    // On a read-only file system, even removing a file that is not there fails.
    let remove = |path: &Path| path.symlink_metadata().and_then(|_| fs::remove_file(path));
    with_file("remove", node, remove).await.map(drop)
}
