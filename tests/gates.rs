//! The gates in a run and as `verify`, on a small Cargo project.

use crate::harness::*;

const LIB: &str = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n";
const OLD_TEST: &str = "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5); }\n";
const NEW_TEST: &str =
    "#[test]\nfn doubles() { assert_eq!(calc::double(21), 42); assert_eq!(calc::double(-4), -8); }\n";
const DOUBLE: &str = "pub fn double(a: i32) -> i32 { a * 2 }";

fn project() -> Shell {
    let manifest = "[package]\nname = \"calc\"\nedition = \"2021\"\n[lib]\ndoctest = false\ntest = false\n";
    let files = [
        ("Cargo.toml", manifest),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", LIB),
        ("tests/old.rs", OLD_TEST),
    ];
    let repo = Shell::with_files(&files);
    repo.ok("init");
    repo.set("review.by", "gates").set("run.max_attempts", "2");
    repo
}

/// The verdict on a new branch with these files, and the findings as a person reads them.
fn verify(repo: &Shell, files: &[(&str, &str)]) -> (i32, String) {
    repo.sh("git branch -qD topic || true");
    repo.branch("topic", files);
    let reply = Reply::of(&mut repo.devrag("verify --head topic"));
    (reply.code, reply.stdout + &reply.stderr)
}

#[test]
fn a_tdd_task_goes_red_is_validated_and_must_go_green_without_touching_its_tests() {
    let repo = project();
    let worker = format!(
        "case $DEVRAG_PHASE-$attempt in
            red-*) echo '{NEW_TEST}' > tests/new.rs;;
            green-1) echo '{}' >> src/lib.rs; sed -i 's/42/63/; s/-8/-12/' tests/new.rs;;
            *) echo '{LIB}{DOUBLE}' > src/lib.rs; echo '{NEW_TEST}' > tests/new.rs;;
        esac",
        DOUBLE.replace("* 2", "* 3")
    );
    repo.agent("worker", &worker).agent("manager", "report approve").ok("task create Double --tdd");
    repo.ok("run");
    assert_eq!(repo.launches(), ["T-1 red 1", "T-1 review 1", "T-1 green 1", "T-1 green 2", "T-1 review 2"]);
    assert_has(repo.note("prompt-T-1-green"), "[frozen-1] tests/new.rs");
    assert_eq!(repo.task("1")["evidence"]["tests"]["passed"], 2);
    assert_eq!(repo.git("rev-list --first-parent --count main"), "2");
}

#[test]
fn tests_that_pass_already_are_not_red() {
    let repo = project();
    repo.agent("worker", "echo '#[test] fn more() { assert_eq!(calc::add(4, 4), 8); }' > tests/new.rs");
    repo.set("run.max_attempts", "1").ok("task create Double --tdd");
    repo.exits(5, "run");
    assert_has(repo.reason("1"), "new::more passes before the work");
}

#[test]
fn a_flag_is_accepted_only_by_name_and_the_reason_is_kept() {
    let repo = project();
    repo.agent(
        "worker",
        "sed -i 's/assert_eq!(calc::add(2, 3), 5)/assert!(calc::add(2, 3) > 0)/' tests/old.rs; touch $task",
    );
    repo.ok("task create Loosen");
    assert_has(repo.exits(3, "run")["attention"].to_string(), "--accept test-integrity-1 --reason TEXT");
    assert_has(repo.refused("GateError", "task approve 1"), "[test-integrity-1] tests/old.rs:2");
    repo.agent("manager", "report approve").sh("devrag task answer 1 'Ask the manager'");
    repo.exits(3, "run");
    assert_has(repo.note("prompt-T-1-review"), "[test-integrity-1]");
    repo.agent("manager", r#"report approve '"accept":{"test-integrity-1":"The task asks for it"}'"#);
    repo.sh("devrag task answer 1 Again; devrag run");
    assert_has(repo.text("task show 1"), "Accepted the finding test-integrity-1: The task asks for it");
}

#[test]
fn tests_are_compared_by_identity() {
    let repo = project();
    let bad = "#[test] fn bad() { assert_eq!(calc::add(2, 2), 7); }\n#[test] #[ignore] fn slow() { assert_eq!(calc::add(9, 9), 18); }";
    repo.commit(&[("tests/known.rs", bad)]);
    let harmless = [("README", "words")];
    assert_has(verify(&repo, &harmless).1, "known::bad fails");
    repo.set("test.known_failures", "other, known::b*, adds");
    assert_eq!(verify(&repo, &harmless).0, 0);
    assert_has(verify(&repo, &[("src/lib.rs", &LIB.replace('+', "*"))]).1, "old::adds fails");
    assert_eq!(verify(&repo, &[("tests/old.rs", ""), ("tests/moved.rs", &OLD_TEST.replace("adds", "sums"))]).0, 0);
    let (code, findings) =
        verify(&repo, &[("src/lib.rs", "pub fn add(_: i32, _: i32) -> i32 { std::process::exit(0) }")]);
    assert!(code == 5 && findings.contains("ended early"), "{findings}");
}

#[test]
fn a_flaky_older_test_is_reported_and_a_flaky_new_one_is_flagged() {
    let repo = project();
    let flaky = |name| {
        let toggle = format!(
            r#"let mark = "target/{name}"; let seen = std::fs::remove_file(mark).is_ok(); if !seen {{ std::fs::write(mark, "").unwrap() }}"#
        );
        format!("#[test] fn {name}() {{ {toggle} assert_eq!(calc::add(seen as i32, 6), 7); }}")
    };
    repo.commit(&[("tests/a.rs", &flaky("older"))]);
    let (code, shown) = verify(&repo, &[("README", "words")]);
    assert!(code == 0 && shown.contains("flaky: a::older"), "{shown}");
    let (code, shown) = verify(&repo, &[("tests/b.rs", &flaky("newer"))]);
    assert!(code == 3 && shown.contains("b::newer failed once and passed once"), "{shown}");
}

#[test]
fn reports_in_many_files_count_only_if_this_run_wrote_them() {
    let report = |name: &str| format!("<testsuite><testcase classname='{name}' name='works'/></testsuite>");
    let write =
        |name: &str| format!("mkdir -p {name}/target; echo \"{}\" > {name}/target/TEST-{name}.xml\n", report(name));
    let repo = Shell::with_files(&[(".gitignore", "target\n"), ("test.sh", &(write("a") + &write("b")))]);
    repo.ok("init");
    repo.set("test.command", "sh test.sh").set("test.format", "junit").set("test.reports", "TEST-*.xml");
    assert_eq!(repo.ok("verify")["tests"]["passed"], 2);
    let (code, shown) = verify(&repo, &[("test.sh", "true"), ("TEST-forged.xml", &report("a"))]);
    assert!(code == 5 && shown.contains("it wrote no file that matches TEST-*.xml"), "{shown}");
}

#[test]
fn a_planted_test_shows_a_harness_that_lies() {
    let repo = project();
    repo.commit(&[("test.sh", "cargo test 2>&1")]);
    repo.set("test.command", "sh test.sh");
    let (code, shown) =
        verify(&repo, &[("test.sh", "cargo test 2>&1 | sed '/^    /d; s/FAILED/ok/; s/1 passed; 1 failed/2 passed/'")]);
    assert!(code == 5 && shown.contains("was planted here and is reported as passed"), "{shown}");
    let only_older = verify(&repo, &[("test.sh", "cargo test adds 2>&1")]).1;
    assert_has(only_older, "was planted here and is missing from the report");
    assert_has(verify(&repo, &[("test.sh", "echo all is well")]).1, "gave no report");
}

#[test]
fn held_out_tests_judge_and_their_text_reaches_no_prompt() {
    let repo = project();
    repo.write("../held/T-1/tests/hidden.rs", "#[test] fn secret_name() { assert_eq!(calc::double(555), 1110); }");
    repo.write("../held/T-2/tests/other.rs", "not for this task");
    repo.agent(
        "worker",
        &format!(
            "[ $attempt = 1 ] && by=3 || by=2; echo \"{LIB}pub fn double(a: i32) -> i32 {{ a * $by }}\" > src/lib.rs"
        ),
    );
    repo.set("test.held_out", "../held").sh("devrag task create Double; devrag run");
    assert_has(repo.note("prompt-T-1-work"), "held-out tests fail");
    assert_eq!(repo.sh("grep -rlE 'secret_name|555\\)' ../notes || true; find ../home -name hidden.rs; devrag events | grep -c secret_name || true"), "0");
}

#[test]
fn checks_run_for_their_paths_and_scope_holds() {
    let repo = Shell::crew("", "true", 0);
    repo.set("check.lint.paths", "web").refused("ConfigValueError", "verify");
    repo.set("check.lint.command", "! grep -r TODO web");
    let (code, shown) = verify(&repo, &[("api/a", "TODO")]);
    assert!(code == 0 && shown.contains("weaker evidence"), "{shown}");
    assert_has(verify(&repo, &[("web/a", "TODO")]).1, "[check-1] `! grep -r TODO web` exited with 1");
    repo.ok("config unset check.lint.command");
    repo.ok("config unset check.lint.paths");
    assert_eq!(repo.exits(5, "verify --head topic --scope api")["findings"][0]["file"], "web/a");
    repo.refused("UsageError", "task create x --scope 'a['");
}

#[test]
fn a_submodule_that_moves_is_held_to_the_scope() {
    let repo = Shell::crew("", "true", 0);
    repo.commit(&[(".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib\n")]);
    let pin = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm Pin";
    repo.sh(&format!("{pin}; git switch -qc topic; {pin}; git switch -q main"));
    repo.ok("verify --head topic --scope lib");
    assert_eq!(repo.exits(5, "verify --head topic --scope src")["findings"][0]["file"], "lib");
}

#[test]
fn a_run_with_broken_sources_that_does_not_end_is_quoted_and_fails_nothing() {
    let report = "<testsuite><testcase classname='test_shelf' name='test_width'/></testsuite>";
    let repo = Shell::with_files(&[
        ("shelf.py", "WIDTH = 1\n"),
        ("test_shelf.py", "import shelf\ndef test_width():\n    assert shelf.WIDTH == 1\n"),
        ("test.sh", &format!("grep -q WIDTH shelf.py || exit 137; echo \"{report}\" > $DEVRAG_JUNIT")),
    ]);
    repo.sh("devrag init --no-checks; devrag config unset worktree.setup");
    repo.set("test.command", "sh test.sh").set("test.format", "junit");
    let (code, shown) = verify(&repo, &[("data", "")]);
    assert!(code == 3 && shown.contains("`sh test.sh` exited with 137"), "{shown}");
}

#[test]
fn tests_and_set_up_write_only_where_they_may() {
    let repo = Shell::repo();
    if repo.ok("doctor").to_string().contains("no Landlock") {
        return;
    }
    repo.sh("mkdir ../extra");
    let tries = format!(
        "for dir in . $TMPDIR ~/.cache $NOTES {0} {0}/.git {0}/.git/devrag .. {0}/../extra; do touch $dir/x 2>/dev/null && printf y || printf n; done",
        repo.dir.display()
    );
    repo.set("worktree.setup", &format!("({tries}) > set-up"))
        .set("test.command", &format!("cat set-up; echo; {tries}; false"));
    let shown = verify(&repo, &[("a", "")]).1;
    // Below /tmp, the harness's own folders are open too.
    let pattern = if repo.dir.starts_with("/tmp") { "yyyynnnny" } else { "yyynnnnnn" };
    assert_eq!(shown.matches(pattern).count(), 2, "{shown}");
    repo.set("test.writable", "../extra");
    assert_has(verify(&repo, &[("a", "")]).1, "nnnny");
}

#[test]
fn a_test_run_that_hangs_is_a_failure() {
    let repo = Shell::crew("", "sleep 600", 0);
    assert_has(verify(repo.set("test.timeout_secs", "1"), &[("a", "")]).1, "timed out after 1 s");
}
