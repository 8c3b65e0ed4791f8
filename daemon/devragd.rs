//! The daemon.

fn main() -> std::process::ExitCode {
    devrag_server::main()
}
