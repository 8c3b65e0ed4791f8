//! Settings, `init` and `doctor`.

use crate::harness::*;

#[test]
fn values_are_typed_and_the_repository_overrides_the_user() {
    let repo = Shell::repo();
    assert_eq!(repo.ok("config set run.max_attempts 5 --global")["value"], 5);
    assert_eq!(repo.ok("config set run.max_attempts 7")["value"], 7);
    assert_eq!(repo.ok("config set test.command true")["value"], "true");
    assert_eq!(repo.ok("config unset run.max_attempts")["value"], 5);
    for line in ["merge.push maybe", "slug.max_length 0", "review.by cat", "test.command ''", "branch.prefix 'a b'"] {
        repo.refused("ConfigValueError", &format!("config set {line}"));
    }
    assert_has(repo.text("config get merge.puhs"), "did you mean `merge.push`?");
    repo.refused("RoleError", "--as manager config set merge.push true");
}

#[test]
fn a_hand_edit_counts_at_once_and_a_mistake_in_it_can_be_unset() {
    let repo = Shell::repo();
    repo.write(".git/devrag/config.toml", "\u{feff}# mine\r\n[slug]\r\nmax_length = 3\r\nmax_lenght = 4");
    assert_has(repo.refused("UnknownConfigKeyError", "slug 'abc def'"), "config.toml: there is no setting");
    repo.exits(3, "doctor");
    repo.ok("config unset slug.max_lenght");
    assert_eq!(repo.ok("slug 'abc def'")["slug"], "abc");
    assert_has(repo.read(".git/devrag/config.toml"), "# mine");
    assert_eq!(repo.ok("doctor")["healthy"], true);
}

#[test]
fn edits_at_the_same_time_are_all_kept() {
    let repo = Shell::repo();
    let keys = ["run.max_attempts", "run.timeout_secs", "run.stall_secs", "claim.ttl_secs", "slug.max_length"];
    at_once(keys.len(), |at| _ = repo.set(keys[at], "42"));
    let values = repo.ok("config list")["values"].take();
    assert!(keys.iter().all(|key| values[key] == 42), "{values}");
}

#[test]
fn init_detects_and_a_second_init_loses_nothing() {
    let repo = Shell::with_files(&[("Cargo.toml", ""), ("package.json", "{}"), ("package-lock.json", "{}")]);
    repo.script("../bin/npm", "");
    repo.git("switch -q -c feature");
    assert_eq!(repo.ok("init")["base_branch"], "main");
    let values = repo.ok("config list")["values"].take();
    assert!(values["test.command"].as_str().unwrap().starts_with("cargo test") && values["worktree.setup"] == "npm ci");

    repo.set("test.command", "make check").ok("task create Kept");
    repo.write("../team.toml", "merge.push = true");
    repo.refused("BranchNotFoundError", "init --base typo");
    assert_eq!(repo.ok("init --base feature --config ../team.toml")["created"], false);
    let values = repo.ok("config list")["values"].take();
    assert_eq!(
        json!([values["test.command"], values["merge.push"], values["repo.base_branch"]]),
        json!(["make check", true, "feature"])
    );
    assert_eq!(repo.task("1")["title"], "Kept");
}

#[test]
fn doctor_names_an_installer_that_is_missing() {
    let repo = Shell::repo();
    repo.sh("mkdir ../bin; ln -s $(command -v git) ../bin");
    repo.set("worktree.setup", "cd web && uv sync");
    let checkup = repo.with("PATH", repo.outside("bin").display()).ok("doctor");
    assert_has(checkup.to_string(), "install uv, or change worktree.setup");
}

#[test]
fn doctor_names_a_model_whose_table_may_be_misspelt() {
    let repo = Shell::repo();
    let warns = || repo.call("doctor").stdout.contains("table is named");
    repo.set("agent.worker", "anthropic:small");
    assert!(!warns());
    repo.set("model.smal.input_usd", "1");
    assert!(warns());
    repo.set("model.small.input_usd", "1");
    assert!(!warns());
}
