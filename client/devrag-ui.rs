//! The dashboard, which `devrag ui` runs.

fn main() -> std::process::ExitCode {
    devrag_ui::main()
}
