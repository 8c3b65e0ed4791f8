//! The `devrag` program.

fn main() -> std::process::ExitCode {
    devrag_cli::main()
}
