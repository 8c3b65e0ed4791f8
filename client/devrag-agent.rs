//! The built-in agent. The daemon starts it.

fn main() -> std::process::ExitCode {
    devrag_agent::main()
}
