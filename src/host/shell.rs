//! Runs an operator's command.

use crate::text;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncReadExt;

/// The command's process group ends once the gate's end of its standard input is closed. So it ends with the gate
/// whatever ends that, SIGKILL included. The command is an argument, and no part of this text.
const GUARD: &str = r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) >/dev/null & exec sh -c "$1" 2>&1 3<&-"#;

/// How much of the output's end is kept.
const TAIL: usize = 4096;

/// Keeps a flood of output from taking all of the gate's time.
const BETWEEN_READS: Duration = Duration::from_millis(1);

/// For a daemon that has left the group and still holds the pipe.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// An error says how it ended, and its last line of output.
pub async fn run_in_shell(command: &str, node: &str) -> Result<(), String> {
    let mut child = tokio::process::Command::new("/bin/sh")
        .args(["-c", GUARD, "sh", command])
        .env("NODE_NAME", node)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(|error| format!("cannot be started: {error}"))?;
    let (lifeline, mut output, mut tail) = (child.stdin.take(), child.stdout.take(), Vec::new());
    let mut keep_tail = async || {
        let mut buffer = vec![0; 64 << 10];
        while let Some(output) = &mut output
            && let Ok(count @ 1..) = output.read(&mut buffer).await
        {
            tail.extend(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(TAIL));
            tokio::time::sleep(BETWEEN_READS).await;
        }
    };
    let ending = tokio::select! {
        ending = child.wait() => ending,
        () = keep_tail() => child.wait().await,
    };
    drop(lifeline);
    let _ = tokio::time::timeout(LAST_OUTPUT, keep_tail()).await;
    let status = ending.map_err(|error| format!("was lost: {error}"))?;
    if status.success() {
        return Ok(());
    }
    let how = status
        .code()
        .map_or("was killed".into(), |code| format!("exits {code}"));
    Err(
        match String::from_utf8_lossy(&tail)
            .lines()
            .rfind(|line| !line.trim().is_empty())
        {
            Some(line) => format!("{how}: {}", text::quote(line)),
            None => how,
        },
    )
}
