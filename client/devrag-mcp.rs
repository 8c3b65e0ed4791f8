//! The MCP server, which `devrag mcp` runs.

fn main() -> std::process::ExitCode {
    devrag_mcp::main()
}
