//! Rust, Go and Java, whose build tools fetch what they need and so have no set-up.

use super::project::Project;
use super::toolchain::{ProposedCheck, Toolchain};
use crate::{Format, Suite};

const RUST_FILES: Option<&str> = Some("*.rs,*.toml");
const GO_FILES: Option<&str> = Some("*.go,*.mod");

pub(super) fn rust(project: &Project) -> Option<Toolchain> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let (automation, mut checks) = (project.automation(), Vec::new());
    if project.has_any(&["rustfmt.toml", ".rustfmt.toml"]) || automation.contains("cargo fmt") {
        checks.push(ProposedCheck::new("rustfmt", "cargo fmt --all --check", RUST_FILES));
    }
    if project.has_any(&["clippy.toml", ".clippy.toml"])
        || (automation + &project.read("Cargo.toml")).contains("clippy")
    {
        checks.push(ProposedCheck::new("clippy", "cargo clippy --workspace --all-targets -- -D warnings", RUST_FILES));
    }
    // `--workspace` also for a single package, which a task may give members.
    let mut suite = Suite::new("cargo test --no-fail-fast --workspace", Format::Libtest);
    if project.has(".config/nextest.toml") && project.has_program("cargo-nextest") {
        suite = Suite::new("cargo nextest run --no-fail-fast --workspace", Format::Junit);
        checks.push(ProposedCheck::new("doc-tests", "cargo test --doc --workspace", None));
    }
    Some(Toolchain { name: "rust", suite: Some(suite), setup: None, checks })
}

pub(super) fn go(project: &Project) -> Option<Toolchain> {
    if !project.has_any(&["go.mod", "go.work"]) {
        return None;
    }
    let mut checks = Vec::new();
    if project.files().any(|path| path.starts_with(".golangci.")) {
        checks.push(ProposedCheck::new("golangci-lint", "golangci-lint run", GO_FILES));
    }
    if project.automation().contains("go vet") {
        checks.push(ProposedCheck::new("vet", "go vet ./...", GO_FILES));
    }
    Some(Toolchain { name: "go", suite: Some(Suite::new("go test -json ./...", Format::GoJson)), setup: None, checks })
}

pub(super) fn java(project: &Project) -> Option<Toolchain> {
    let program =
        |wrapper: &str, plain: &str| if project.has(wrapper) { format!("./{wrapper}") } else { plain.to_owned() };
    let (command, reports) = if project.has("pom.xml") {
        (program("mvnw", "mvn") + " --batch-mode --fail-at-end test", "**/target/surefire-reports/TEST-*.xml")
    } else if project.has_any(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]) {
        // A daemon that the user has running would run the tests unconfined.
        (program("gradlew", "gradle") + " --no-daemon --continue test", "**/build/test-results/**/TEST-*.xml")
    } else {
        return None;
    };
    let suite = Suite { reports: vec![reports.to_owned()], ..Suite::new(command, Format::Junit) };
    Some(Toolchain { name: "java", suite: Some(suite), ..Toolchain::default() })
}
