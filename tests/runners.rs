//! Each runner that `init` detects, for real. They must be on the PATH: `cargo test -- --ignored runners::`.

use crate::harness::*;

/// A test that is red for want of a function, a wrong function and a right one.
fn red_then_green(base: &[(&str, &str)], test: (&str, &str), source: &str, wrong: &str, right: &str) -> Shell {
    let repo = Shell::with_files(base);
    repo.ok("init");
    repo.git("switch -q -c topic");
    let (red, old) = (repo.commit(&[test]), repo.read(source));
    repo.commit(&[(source, &[&old, wrong].concat())]);
    let evidence = repo.exits(5, &format!("verify --red {red}"));
    assert_eq!((&evidence["tests"]["passed"], &evidence["tests"]["failed"]), (&json!(1), &json!(1)), "{evidence}");
    assert_eq!(evidence["findings"][0]["file"], test.0, "{evidence}");
    repo.commit(&[(source, &[&old, right].concat())]);
    assert_eq!(repo.ok(&format!("verify --red {red}"))["tests"]["passed"], 2);
    repo
}

const PYTHON: [(&str, &str); 4] = [
    (".gitignore", "__pycache__\n"),
    ("pyproject.toml", "[project]\nname = 'calc'\nversion = '0'\n"),
    ("src/calc.py", "def add(a, b):\n    return a + b\n"),
    ("tests/test_add.py", "from calc import add\ndef test_add():\n    assert add(2, 3) == 5\n"),
];

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let test = ("tests/test_twice.py", "from calc import twice\ndef test_twice():\n    assert twice(21) == 42\n");
    red_then_green(
        &PYTHON,
        test,
        "src/calc.py",
        "def twice(a):\n    return a * 3\n",
        "def twice(a):\n    return a * 2\n",
    );
}

#[test]
#[ignore = "needs pytest"]
fn tests_of_another_checkout_are_refused() {
    let repo = Shell::with_files(&PYTHON);
    let command = repo.ok("init")["detected"][1]["value"].as_str().unwrap().to_owned();
    repo.branch("broken", &[("src/calc.py", "def add(a, b):\n    return a - b\n")]);
    let users = repo.dir.join("src").display().to_string();
    assert_eq!(repo.with("PYTHONPATH", &users).exits(5, "verify --head broken")["findings"][0]["gate"], "tests");
    repo.set("test.command", &format!("PYTHONPATH={users} {command}"));
    assert_eq!(repo.exits(5, "verify --head broken")["findings"][0]["gate"], "environment");
}

#[test]
#[ignore = "needs pytest"]
fn set_up_installs_into_the_worktree_and_sees_the_users_packages() {
    let repo = Shell::with_files(&PYTHON);
    repo.ok("init");
    let install =
        "python3 -c 'import sysconfig; open(sysconfig.get_path(\"purelib\") + \"/mine.py\", \"w\")' && pip --version";
    repo.set("worktree.setup", install).set("test.confine", "false").ok("verify");
    assert_eq!(repo.sh("python3 -c 'import mine' 2>/dev/null || echo untouched"), "untouched");
}

fn javascript(package: &str, prelude: &str, assertion: fn(&str, i32) -> String) {
    let test = |name: &str, call: &str, expected| {
        format!("{prelude}\ntest('{name}', () => {{ {}; }});\n", assertion(call, expected))
    };
    let old = test("adds", "calc.add(2, 3)", 5);
    let base = [
        (".gitignore", "node_modules\n"),
        ("package.json", package),
        ("calc.js", "exports.add = (a, b) => a + b;\n"),
        ("add.test.js", &old),
    ];
    let new = test("doubles", "calc.twice(21)", 42);
    red_then_green(
        &base,
        ("twice.test.js", &new),
        "calc.js",
        "exports.twice = (a) => a * 3;\n",
        "exports.twice = (a) => a * 2;\n",
    );
}

#[test]
#[ignore = "needs Node"]
fn node_test() {
    let prelude = "const test = require('node:test');\nconst assert = require('node:assert');\nconst calc = require('./calc.js');";
    javascript(r#"{"scripts":{"test":"node --test"}}"#, prelude, |call, expected| {
        format!("assert.equal({call}, {expected})")
    });
}

#[test]
#[ignore = "needs Jest"]
fn jest() {
    javascript(r#"{"scripts":{"test":"jest"}}"#, "const calc = require('./calc.js');", |call, it| {
        format!("expect({call}).toBe({it})")
    });
}

#[test]
#[ignore = "needs Vitest"]
fn vitest() {
    javascript(r#"{"scripts":{"test":"vitest --globals"}}"#, "import calc from './calc.js';", |call, it| {
        format!("expect({call}).toBe({it})")
    });
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let test = |name: &str, wrong: &str| {
        format!(
            "package calc\nimport \"testing\"\nfunc Test{name}(t *testing.T) {{\n\tif {wrong} {{\n\t\tt.Fatal(\"wrong\")\n\t}}\n}}\n"
        )
    };
    let (old, new) = (test("Add", "Add(2, 3) != 5"), test("Twice", "Twice(21) != 42"));
    let base = [
        ("go.mod", "module calc\n"),
        ("calc.go", "package calc\nfunc Add(a, b int) int { return a + b }\n"),
        ("add_test.go", &old),
    ];
    red_then_green(
        &base,
        ("twice_test.go", &new),
        "calc.go",
        "func Twice(a int) int { return a * 3 }\n",
        "func Twice(a int) int { return a * 2 }\n",
    );
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest() {
    let manifest = "[package]\nname = \"calc\"\nedition = \"2021\"\n";
    let config = "[profile.default.junit]\npath = \"junit.xml\"\n";
    let repo = Shell::with_files(&[
        ("Cargo.toml", manifest),
        (".config/nextest.toml", config),
        ("src/lib.rs", "#[test] fn one() { assert_eq!(1 + 1, 2) }"),
    ]);
    repo.ok("init");
    let command = r#"report=target/nextest/default/junit.xml; rm -f $report; cargo nextest run --no-fail-fast; code=$?; cp $report "$DEVRAG_JUNIT"; exit $code"#;
    assert_eq!(repo.set("test.command", command).set("test.format", "junit").ok("verify")["tests"]["passed"], 1);
}

#[test]
#[ignore = "needs Go"]
fn each_module_of_a_go_workspace_is_tested_and_one_outside_it_is_flagged() {
    let repo = Shell::with_files(&[("go.work", "go 1.18\nuse ./a\nuse ./b\n")]);
    let test = "package m\nimport \"testing\"\nfunc Test_(t *testing.T) {\n\tif Two != 2 {\n\t\tt.Fatal()\n\t}\n}\n";
    for name in ["a", "b", "c"] {
        let files = [
            ("go.mod", format!("module {name}\n")),
            ("m.go", "package m\nconst Two = 2\n".into()),
            ("m_test.go", test.replace("Test_", &format!("Test_{name}"))),
        ];
        files.iter().for_each(|(file, text)| repo.write(format!("{name}/{file}"), text));
    }
    repo.commit(&[]);
    repo.ok("init");
    for (name, code) in [("b", 5), ("c", 3)] {
        repo.branch(name, &[(&format!("{name}/m.go"), "package m\nconst Two = 3\n")]);
        repo.exits(code, &format!("verify --head {name}"));
    }
}
