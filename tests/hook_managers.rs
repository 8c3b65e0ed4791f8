//! Each hook manager, for real, as set-up installs it. They need the registries: `cargo test -- --ignored hook_managers::`.

use crate::harness::*;

const CHECK: &str = r#"for file; do
    sed -i 's/ *$//' "$file"
    if grep -q FORBIDDEN "$file"; then echo "$file has a forbidden word"; exit 1; fi
done
"#;

/// The hooks are installed by `install`, as a contributor would. They must trim one task's file and refuse the other's.
fn fixes_and_refuses(files: &[(&str, &str)], install: &str) -> Shell {
    let repo = Shell::with_files(&[(".gitignore", "node_modules\n.venv\n"), ("check.sh", CHECK)]).with_registries();
    files.iter().for_each(|(name, text)| repo.write(name, text));
    repo.sh(&format!(
        "{install}; git add -A; for n in 1 2; do git commit -q --no-verify --allow-empty -m 'chore: hooks'; done"
    ));
    repo.ok("init");
    repo.agent("worker", "case $task in T-1) echo FORBIDDEN;; *) echo 'fine  ';; esac > $task.txt");
    repo.set("test.command", "true")
        .set("test.format", "exit-code")
        .set("review.by", "gates")
        .set("run.max_attempts", "1");
    repo.ok("task create Bad");
    repo.ok("task create Good");
    repo.ok("doctor --trial");
    repo.exits(5, "run");
    assert_has(repo.reason("T-1"), "T-1.txt has a forbidden word");
    assert_eq!(repo.sh("cat *.txt; git status -s; git stash list; git log -1 --format=%s"), "fine\nfeat: good (T-2)");
    repo
}

fn package(dependencies: Value, prepare: &str) -> String {
    let scripts = json!({"prepare": prepare});
    json!({"scripts": scripts, "devDependencies": dependencies, "lint-staged": {"*.txt": "sh check.sh"}}).to_string()
}

#[test]
#[ignore = "needs npm's registry"]
fn husky_9_with_lint_staged_and_commitlint() {
    let tools =
        json!({"husky": "9", "lint-staged": "15", "@commitlint/cli": "19", "@commitlint/config-conventional": "19"});
    let repo = fixes_and_refuses(
        &[
            ("package.json", &package(tools, "husky")),
            (".commitlintrc.json", r#"{"extends":["@commitlint/config-conventional"]}"#),
            (".husky/pre-commit", "lint-staged\n"),
            (".husky/commit-msg", "commitlint --edit \"$1\"\n"),
        ],
        "npm install --silent",
    );
    assert_has(repo.set("merge.message", "{title}").exits(3, "doctor --trial").to_string(), "type may not be empty");
}

#[test]
#[ignore = "needs npm's registry"]
fn husky_8() {
    let package = package(json!({"husky": "8", "lint-staged": "15"}), "husky install");
    fixes_and_refuses(
        &[("package.json", &package)],
        "npm install --silent; npx husky add .husky/pre-commit 'npx lint-staged'",
    );
}

#[test]
#[ignore = "needs npm's registry"]
fn lefthook() {
    let config = "pre-commit:\n  commands:\n    check:\n      glob: '*.txt'\n      run: sh check.sh {staged_files}\n      stage_fixed: true\n";
    let package = package(json!({"lefthook": "2"}), "lefthook install");
    fixes_and_refuses(&[("package.json", &package), ("lefthook.yml", config)], "npm install --silent");
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit() {
    let config = "repos:\n- repo: local\n  hooks:\n  - {id: check, name: check, entry: sh check.sh, language: system, files: txt$}\n";
    fixes_and_refuses(&[(".pre-commit-config.yaml", config)], "pre-commit install");
}
