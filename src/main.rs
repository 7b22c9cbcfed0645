//! The `node-gate` program.

/// musl's own maps and unmaps memory so often that it slows a short run, and a long list more.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    node_gate::main()
}
