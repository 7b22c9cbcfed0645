//! A copy of the record on this machine's disk, for a Node that is deleted and registered anew in its update.

use crate::fault::Fault;
use crate::{blocking, decode, text};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

const DEFAULT_FOLDER: &str = "/var/lib/node-gate";

const EXTENSION: &str = "record";

/// Far above the limit of a record.
const SIZE_LIMIT: u64 = 1 << 20;

/// Its file has the uid on the first line, and the record after that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordCopy {
    /// Of the Node that the record was on.
    pub uid: String,
    pub record: String,
}

/// A file that is there, or may be. Each part is `None` if it cannot be read.
#[derive(Clone, Debug, Default)]
pub struct CopyFile {
    pub copy: Option<RecordCopy>,
    pub written: Option<SystemTime>,
}

fn folder() -> PathBuf {
    // systemd gives a list where a unit has several.
    let given = env::var_os("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next());
    let folder = given.filter(|folder| !folder.as_os_str().is_empty());
    folder.unwrap_or_else(|| DEFAULT_FOLDER.into())
}

fn path(node: &str) -> PathBuf {
    folder().join(format!("{node:.240}.{EXTENSION}"))
}

pub fn shown_path_of_copy(node: &str) -> String {
    text::path(&path(node))
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

async fn with_file<T: Send + 'static>(node: &str, work: impl FnOnce(&Path) -> T + Send + 'static) -> Result<T, Fault> {
    let (job, path) = (
        format!("the access to the copy of the record, {},", shown_path_of_copy(node)),
        path(node),
    );
    blocking::run(&job, move || work(&path)).await
}

fn failure(verb: &str, node: &str, error: &io::Error) -> Fault {
    Fault::new(format!(
        "cannot {verb} the copy of the record, {}: {error}",
        shown_path_of_copy(node)
    ))
    .next_step("run as root, or set STATE_DIRECTORY to a folder that can be written")
}

fn read_file(path: &Path) -> Option<CopyFile> {
    let metadata = match path.metadata() {
        Ok(metadata) => metadata,
        Err(error) => return (!is_absent(&error)).then(CopyFile::default),
    };
    let content = || {
        // To open a pipe would hang.
        let file = metadata.is_file().then(|| fs::File::open(path))?;
        let text = decode::text(file.ok()?, SIZE_LIMIT).ok()?;
        let (uid, record) = text.split_once('\n')?;
        Some(RecordCopy {
            uid: uid.to_owned(),
            record: record.to_owned(),
        })
    };
    Some(CopyFile {
        copy: content(),
        written: metadata.modified().ok(),
    })
}

/// `None` if there is known to be no copy.
pub async fn read_copy(node: &str) -> Option<CopyFile> {
    with_file(node, read_file).await.unwrap_or(Some(CopyFile::default()))
}

/// The copies that can be read, whatever their Nodes are called. This can hang.
pub fn all_copies() -> impl Iterator<Item = RecordCopy> {
    let paths = folder()
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let copies = paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    copies.filter_map(|path| read_file(&path)?.copy)
}

pub async fn write_copy(node: &str, copy: &RecordCopy) -> Result<(), Fault> {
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
    with_file(node, write)
        .await?
        .map_err(|error| failure("write", node, &error))
}

pub async fn remove_copy(node: &str) -> Result<(), Fault> {
    // On a read-only file system, even removing a file that is not there fails.
    let remove = |path: &Path| path.symlink_metadata().and_then(|_| fs::remove_file(path));
    match with_file(node, remove).await? {
        Err(error) if !is_absent(&error) => Err(failure("remove", node, &error)),
        _ => Ok(()),
    }
}
