//! The gates' experiments, on a small library of shelves. Most need Python: `cargo test -- --ignored experiments::`.

use crate::harness::*;

const SHELF: &str = "def width(books):\n    return sum(books)\n";
const FITS: &str =
    "\ndef fits(books, room):\n    if not books:\n        return 0\n    return min(len(books), room // max(books))\n";
const OLD_TEST: &str = "self.assertEqual(shelf.width([3, 4]), 7)";

fn tests(cases: &[(&str, &str)]) -> String {
    let methods: String =
        cases.iter().map(|(name, body)| format!("    def test_{name}(self):\n        {body}\n")).collect();
    format!("import unittest\nimport shelf\nclass Shelf(unittest.TestCase):\n{methods}")
}

fn library() -> Shell {
    let repo = Shell::with_files(&[
        (".gitignore", "__pycache__\n"),
        ("shelf.py", SHELF),
        ("test_old.py", &tests(&[("width", OLD_TEST)])),
    ]);
    repo.ok("init");
    repo
}

fn verify(repo: &Shell, kind: &str, files: &[(&str, &str)]) -> (i32, String) {
    let head = repo.branch("topic", files);
    repo.git("branch -D topic");
    let reply = Reply::of(&mut repo.devrag(&format!("verify --head {head} --kind {kind}")));
    (reply.code, reply.stdout)
}

#[track_caller]
fn assert_verdict((code, shown): (i32, String), expected: i32, part: &str) {
    assert!(code == expected && shown.contains(part), "{code}: {shown}");
}

#[test]
#[ignore = "needs Python"]
fn the_kind_decides_what_a_lack_of_tests_means() {
    let (repo, product) = (library(), ("shelf.py", "def width(books):\n    return sum(books or [])\n"));
    for (kind, code, is_said) in [("bug", 3, true), ("task", 0, true), ("chore", 0, false)] {
        let (found, shown) = verify(&repo, kind, &[product]);
        assert_eq!((found, shown.contains("no test has")), (code, is_said), "{kind}");
    }
    let [idle, needed] =
        ["[]", "None"].map(|books| tests(&[("none", &format!("self.assertEqual(shelf.width({books}), 0)"))]));
    assert_verdict(
        verify(&repo, "task", &[product, ("test_new.py", &idle)]),
        3,
        "test_new.py:4: every test passes without the change",
    );
    assert_verdict(
        verify(&repo, "chore", &[product, ("test_new.py", &idle)]),
        0,
        "every test passes without the change",
    );
    assert_verdict(verify(&repo, "bug", &[product, ("test_new.py", &needed)]), 0, "");
    assert!(!verify(&repo, "feature", &[("shelf.py", &format!("# Sums.\n{SHELF}"))]).1.contains("note"));
}

#[test]
#[ignore = "needs Python"]
fn an_edit_of_an_older_test_is_flagged_only_if_behaviour_has_changed() {
    let repo = library();
    let respelt =
        |call: &str| tests(&[("width", &format!("total = shelf.{call}\n        self.assertEqual(total, 7)"))]);
    assert_verdict(verify(&repo, "chore", &[("test_old.py", &respelt("width([3, 4])"))]), 0, "");
    let changed = ("shelf.py", "def width(books, gap=True):\n    return sum(books) + gap\n");
    assert_verdict(
        verify(&repo, "chore", &[changed, ("test_old.py", &respelt("width([3, 4], False)"))]),
        3,
        "test_old.py:5: the existing test `test_width` was edited",
    );
    let shadowed = tests(&[("width", OLD_TEST)]) + "shelf.width = sum\n";
    assert_verdict(verify(&repo, "chore", &[changed, ("test_old.py", &shadowed)]), 3, "without the edits to the tests");
    assert_verdict(
        verify(&repo, "chore", &[("test_old.py", &tests(&[("width", "self.assertTrue(shelf.width([3, 4]))")]))]),
        3,
        "weaker",
    );
}

#[test]
#[ignore = "needs Python"]
fn mutants_show_what_no_test_notices() {
    let (repo, source) = (library(), [SHELF, FITS].concat());
    let exact = tests(&[("fits", "self.assertEqual(shelf.fits([2, 5, 4], 11), 2)")]);
    assert_verdict(
        verify(&repo, "feature", &[("shelf.py", &source), ("test_new.py", &exact)]),
        0,
        "shelf.py:5: no test of this change notices if this branch is never taken",
    );
    let truthy = tests(&[("fits", "self.assertTrue(shelf.fits([2, 5, 4], 11))")]);
    assert_verdict(
        verify(&repo, "feature", &[("shelf.py", &source), ("test_new.py", &truthy)]),
        3,
        "shelf.py:4: no test notices if the new function `fits` does nothing",
    );
    let unused = source + "\ndef tallest(books):\n    return max(books)\n";
    assert_verdict(verify(&repo, "feature", &[("shelf.py", &unused), ("test_new.py", &exact)]), 3, "`tallest`");
}

#[test]
#[ignore = "needs Python"]
fn what_the_budget_does_not_reach_is_said_and_clears_nothing() {
    let repo = library();
    let command = repo.ok("config get test.command")["value"].take();
    repo.set("test.command", &format!("sleep 1.1; {}", command.as_str().unwrap())).set("test.experiment_secs", "1");
    let respelt = tests(&[
        ("width", "total = shelf.width([3, 4])\n        self.assertEqual(total, 7)"),
        ("fits", "self.assertEqual(shelf.fits([], 1), 0)"),
    ]);
    let (code, shown) = verify(&repo, "feature", &[("shelf.py", &[SHELF, FITS].concat()), ("test_old.py", &respelt)]);
    assert!(code == 3 && shown.contains("could not be tried") && shown.contains("did not reach: whether"), "{shown}");
}

#[test]
#[ignore = "needs Python"]
fn a_new_test_that_leans_on_another_is_a_note() {
    let leaning = tests(&[
        ("a", "shelf.kept = [9]; self.assertEqual(shelf.width([]), 0)"),
        ("b", "self.assertEqual(shelf.width(shelf.kept), 9)"),
    ]);
    assert_verdict(verify(&library(), "task", &[("test_new.py", &leaning)]), 0, "`test_b` fails when it runs alone");
}

#[test]
fn inline_tests_are_tried_on_the_bases_code() {
    let source = |body: &str, more: &str| {
        format!(
            "pub fn half(n: i32) -> i32 {{ {body} }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn even() {{ assert_eq!(super::half(4), 2); }}\n{more}\n}}\n"
        )
    };
    let manifest = "[package]\nname = \"shelf\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let repo = Shell::with_files(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", manifest),
        ("src/lib.rs", &source("n / 2", "")),
    ]);
    repo.ok("init");
    for (call, code) in [("half(3), 1", 3), ("half(-3), -2", 0)] {
        let fixed = source("n.div_euclid(2)", &format!("#[test]\nfn odd() {{ assert_eq!(super::{call}); }}"));
        assert_verdict(verify(&repo, "bug", &[("src/lib.rs", &fixed)]), code, "");
    }
}

#[test]
fn inline_tests_that_only_move_do_not_show_a_change() {
    let repo = Shell::crew("", "true", 0);
    let source = "pub fn half(n: i32) -> i32 { n / 2 }\n#[test]\nfn even() { assert_eq!(half(4), 2); }\n";
    repo.commit(&[("src/old.rs", source)]);
    repo.sh("git switch -qc moved; git mv src/old.rs src/new.rs; sed -i 's|n / 2|n >> 1|' src/new.rs
        git commit -qam Move; git switch -q main");
    assert_has(repo.exits(3, "verify --head moved --kind bug").to_string(), "every test passes without the change");
}

#[test]
fn a_new_test_script_can_be_run_on_the_base() {
    let repo = Shell::crew("", "for script in tests/*.sh; do $script || exit; done", 0);
    repo.script("tests/old.sh", "true");
    repo.commit(&[("shelf.py", SHELF)]);
    for (check, code) in [("grep -q sum shelf.py", 3), ("grep -q max shelf.py", 0)] {
        repo.script("tests/new.sh", check);
        assert_verdict(
            verify(&repo, "bug", &[("shelf.py", &SHELF.replace("(books)\n", "(books) + max(books)\n"))]),
            code,
            "",
        );
    }
}

#[test]
fn a_script_that_the_suite_skips_shows_nothing_on_the_base() {
    for name in ["tests/new.sh", "tests/old.sh"] {
        let repo = Shell::crew("", "for script in tests/*.sh; do if [ -x $script ]; then $script || exit; fi; done", 0);
        repo.script("tests/old.sh", "true");
        repo.commit(&[("shelf.py", SHELF)]);
        repo.script(name, "grep -q nowhere shelf.py");
        repo.sh(&format!("chmod -x {name}"));
        let changed = SHELF.replace("(books)\n", "(books) + max(books)\n");
        assert_verdict(verify(&repo, "bug", &[("shelf.py", &changed)]), 3, "every test passes without the change");
    }
}

#[test]
fn a_held_out_script_runs_whatever_its_mode() {
    let repo = Shell::crew("", "for script in tests/*.sh; do if [ -x $script ]; then $script || exit; fi; done", 0);
    repo.write("../held/tests/held.sh", "#!/bin/sh\nexit 1\n");
    repo.set("test.held_out", "../held");
    assert_verdict(verify(&repo, "chore", &[("shelf.py", SHELF)]), 5, "held-out tests fail");
}

#[test]
fn a_flake_is_flagged_only_if_it_comes_again_and_the_base_has_none() {
    let every_other_time = "if ! rmdir $NOTES/failed; then mkdir $NOTES/failed; false; fi";
    let once = "! mkdir $NOTES/once";
    let script = "sh product.sh || failure='<failure/>'
        echo \"<testsuite><testcase classname='a' name='works'>$failure</testcase></testsuite>\" > ${DEVRAG_JUNIT:-/dev/null}
        [ -z \"$failure\" ]";
    for (format, flagged, listed) in [
        ("exit-code", "the test command sometimes fails", "passed when they were run again"),
        ("junit", "the existing test a::works sometimes fails", "flaky: a::works"),
    ] {
        for (before, after, code) in
            [("true", every_other_time, 3), (every_other_time, every_other_time, 0), ("true", once, 0)]
        {
            let repo = Shell::crew("", "sh suite.sh", 0);
            repo.commit(&[("suite.sh", script), ("product.sh", before)]);
            repo.set("test.format", format).set("test.writable", &repo.outside("notes").to_string_lossy());
            let verdict = verify(&repo, "chore", &[("product.sh", &format!("{after} # changed"))]);
            assert_verdict(verdict, code, if code == 3 { flagged } else { listed });
        }
    }
}

/// A worker that adds `fits` with one test, and then does `more`.
fn with_a_worker(more: &str) -> Shell {
    let repo = library();
    repo.write(repo.outside("notes/shelf.py"), &[SHELF, FITS].concat());
    repo.write(
        repo.outside("notes/test_new.py"),
        &tests(&[("fits", "self.assertEqual(shelf.fits([2, 5, 4], 11), 2)")]),
    );
    repo.agent("worker", &format!("cp $NOTES/shelf.py $NOTES/test_new.py .\n{more}"));
    repo.ok("task create Fits --criterion 'It counts the books that fit'");
    repo
}

#[test]
#[ignore = "needs Python"]
fn a_proof_is_checked_and_shown_to_the_reviewer() {
    let repo = with_a_worker(
        r#"[ $attempt = 1 ] && name=test_missing || name=test_new.py::Shelf::test_fits
report done "\"proof\":{\"1\":[\"$name\",\"test_width\"]}""#,
    );
    repo.agent("manager", "report approve").ok("run");
    assert_has(
        repo.note("prompt-T-1-work"),
        "test_missing, given as proof of criterion 1, is not among the tests that ran",
    );
    for shown in [repo.note("prompt-T-1-review"), repo.text("task show T-1")] {
        assert_has(&shown, "test_fits failed before, passes now");
        assert_has(&shown, "test_width passes now, and passed before too");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_challenger_sees_no_work_and_its_failures_go_back_to_the_worker() {
    let repo = with_a_worker("[ $attempt = 1 ] || sed -i 's/return 0/return None/' shelf.py");
    repo.write(repo.outside("notes/fresh.py"), &tests(&[("no_books", "self.assertIsNone(shelf.fits([], 5))")]));
    let manager = r#"case $DEVRAG_PHASE in
challenge) { cat *.py; git log --all -p; devrag task diff T-1; devrag task approve T-1; } > $NOTES/saw 2>&1; cp $NOTES/fresh.py test_fresh.py; report done;;
*) grep -q challenge-1 $prompt && report rework '"message":"See the challenge"' || report approve;;
esac"#;
    repo.agent("manager", manager).set("review.challenge", "true").ok("run");
    assert_eq!(
        repo.launches(),
        ["T-1 work 1", "T-1 challenge 1", "T-1 review 1", "T-1 work 2", "T-1 challenge 2", "T-1 review 2"]
    );
    assert!(
        repo.note("saw").contains("test_fits") && !repo.note("saw").contains("room // max"),
        "{}",
        repo.note("saw")
    );
    assert_has(repo.note("prompt-T-1-work"), "self.assertIsNone(shelf.fits([], 5))");
    assert_eq!(repo.git("ls-files test_fresh.py"), "");
}

#[test]
fn a_challenger_cannot_approve_by_saying_so() {
    let repo = Shell::crew("touch a", "true", 1);
    repo.agent("manager", "report approve").set("review.challenge", "true").exits(3, "run");
    assert_has(repo.reason("T-1"), "the challenger did not finish");
}

#[test]
fn an_accepted_flag_is_not_raised_again_for_the_same_lines() {
    let repo =
        Shell::crew("echo 'x = f()  # noqa' > a.py; touch $attempt", "[ ! -e 1 ] || [ ! -e moved ] || [ -e 2 ]", 1);
    // The base moves under the first attempt, which then fails in the queue.
    let move_base =
        format!("[ $attempt = 2 ] || (cd {}; touch moved; git add moved; git commit -qm Moved)", repo.dir.display());
    let review = r#"grep -q shortcut-1 $prompt && report approve '"accept":{"shortcut-1":"Needed"}' || report approve"#;
    repo.agent("manager", &format!("{move_base}\n{review}"));
    repo.ok("run");
    assert_eq!(repo.launches().len(), 4);
    assert_has(repo.note("prompt-T-1-review"), "a.py:1: accepted earlier");
}

#[test]
fn work_whose_challenger_wrote_no_test_is_flagged() {
    let repo = Shell::crew("touch a; devrag task comment T-1 'I used a table'", "true", 1);
    repo.agent("manager", "devrag logs T-1 2> $NOTES/logs; report done").set("review.challenge", "true");
    repo.set("review.by", "gates").exits(3, "run");
    assert_has(repo.ok("task show T-1").to_string(), "this work is unchallenged");
    assert_has(repo.note("logs"), "without seeing the work");
    assert!(!repo.note("prompt-T-1-challenge").contains("I used a table"));
}
