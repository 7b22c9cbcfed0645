//! The `node-gate` program.

fn main() -> std::process::ExitCode {
    node_gate::main()
}
