//! Writes the man pages and shell completions into a folder. scripts/dist runs it, so the program need not carry them.

use clap_complete::Shell;
use std::io;
use std::path::PathBuf;

fn main() -> io::Result<()> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or_else(|| io::Error::other("usage: manual FOLDER"))?,
    );
    let (pages, completions) = (folder.join("man"), folder.join("completions"));
    std::fs::create_dir_all(&pages)?;
    std::fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(node_gate::grammar(), &pages)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut node_gate::grammar(), "node-gate", &completions)?;
    }
    Ok(())
}
