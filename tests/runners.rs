//! Each runner that `init` detects, for real. They must be on the PATH: `cargo test -- --ignored runners::`.

use crate::harness::*;

/// A test that is red for want of a function, a wrong function and a right one.
fn red_then_green(base: &[(&str, &str)], test: (&str, &str), source: &str, wrong: &str, right: &str) -> Shell {
    let repo = Shell::with_files(base).with_registries();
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
fn a_plain_pytest_command_is_given_its_reporter() {
    let repo = Shell::with_files(&[("test_a.py", "def test_a(): assert len('a') == 1\n")]);
    repo.ok("init");
    repo.set("test.command", "pytest -q").set("test.format", "junit");
    repo.commit(&[("a.txt", "More")]);
    assert_has(repo.text("verify --base HEAD~1"), "1 passed");
}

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
#[ignore = "needs Mocha"]
fn mocha() {
    let prelude = "const assert = require('node:assert');\nconst calc = require('./calc.js');";
    javascript(r#"{"scripts":{"test":"mocha --ui tdd '*.test.js' && echo after"}}"#, prelude, |call, it| {
        format!("assert.equal({call}, {it})")
    });
}

#[test]
#[ignore = "needs Bun"]
fn bun() {
    javascript(r#"{"scripts":{"test":"bun test"}}"#, "const calc = require('./calc.js');", |call, it| {
        format!("expect({call}).toBe({it})")
    });
}

#[test]
#[ignore = "needs pnpm, Yarn and Bun"]
fn each_package_of_a_workspace_reports_its_tests() {
    let test = "const test = require('node:test');\nconst assert = require('node:assert');\n\
        test('adds', () => { assert.equal(require('sums').add(2, 3), 5); });\ntest('later', { todo: true }, () => { assert.fail(); });\n";
    for manager in ["npm", "pnpm", "yarn", "bun"] {
        let sums = if manager == "pnpm" { "workspace:*" } else { "*" };
        let member = |name| {
            json!({"name": name, "scripts": {"test": "node --test --test-reporter=dot"}, "dependencies": {"sums": sums}}).to_string()
        };
        let repo = Shell::with_files(&[
            (".gitignore", "node_modules\n.yarn\n.pnp.*\n"),
            ("package.json", r#"{"private":true,"workspaces":["a","b","sums"]}"#),
            ("sums/package.json", r#"{"name":"sums","version":"1.0.0"}"#),
            ("sums/index.js", "exports.add = (a, b) => a + b;\n"),
            ("a/package.json", &member("a")),
            ("b/package.json", &member("b")),
            ("a/add.test.js", test),
            ("b/add.test.js", test),
        ]);
        if manager == "pnpm" {
            repo.write("pnpm-workspace.yaml", "packages: [a, b, sums]\n");
        }
        repo.sh(&format!("{manager} install"));
        repo.commit(&[]);
        repo.ok("init");
        let tests = repo.ok("verify")["tests"].take();
        assert_eq!((&tests["passed"], &tests["skipped"]), (&json!(2), &json!(2)), "{manager}");
        repo.branch("broken", &[("sums/index.js", "exports.add = (a, b) => a - b;\n")]);
        assert_has(repo.exits(5, "verify --head broken").to_string(), "a/adds fails");
    }
}

#[test]
#[ignore = "needs Python"]
fn unittest() {
    let test = |name: &str, call: &str, expected| {
        format!(
            "import unittest\nfrom calc import {name}\nclass Test(unittest.TestCase):\n    def test_{name}(self):\n        with self.subTest():\n            self.assertEqual({call}, {expected})\n"
        )
    };
    let (old, new) = (test("add", "add(2, 3)", 5), test("twice", "twice(21)", 42));
    let twice = |factor| format!("def twice(a):\n    return a * {factor}\n");
    let base = [PYTHON[0], PYTHON[1], PYTHON[2], ("tests/test_add.py", &old)];
    red_then_green(&base, ("tests/test_twice.py", &new), "src/calc.py", &twice(3), &twice(2));
}

#[test]
#[ignore = "needs uv, Poetry and PyPI"]
fn each_python_installer_provides_pytest_and_the_projects_script() {
    let manifest = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n\
        [project]\nname = 'calc'\nversion = '0'\ndescription = ''\nrequires-python = '>=3.10'\nscripts.calc = 'calc:main'\n\
        optional-dependencies.test = ['pytest', 'pytest-xdist', 'pytest-rerunfailures']\n[tool.pytest.ini_options]\naddopts = '-n2 --reruns 1'\n";
    let test = "import subprocess\ndef test_script():\n    assert subprocess.check_output(['calc']) == b'5\\n'\n";
    for install in [
        "uv lock",
        "poetry lock",
        "python3 -m venv .venv && .venv/bin/pip install -q -e .[test]",
        "python3 -m venv .venv",
    ] {
        let files = [
            (".gitignore", "__pycache__\n.venv\n"),
            ("pyproject.toml", manifest),
            ("src/calc.py", "def main():\n    print(5)\n"),
            ("tests/test_a.py", test),
        ];
        let repo = Shell::with_files(&files).with_registries();
        repo.sh(install);
        repo.commit(&[]);
        repo.ok("init");
        assert_eq!(repo.ok("verify")["tests"]["passed"], 1, "{install}");
        repo.branch("broken", &[("src/calc.py", "def main():\n    print(6)\n")]);
        assert_eq!(repo.exits(5, "verify --head broken")["tests"]["failed"], 1, "{install}");
    }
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
    let base = [
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", manifest),
        (".config/nextest.toml", ""),
        ("src/lib.rs", "#[test]\nfn one() {\n    assert_eq!(1 + 1, 2)\n}\n"),
    ];
    let test = ("tests/twice.rs", "#[test]\nfn doubles() {\n    assert_eq!(calc::twice(21), 42)\n}\n");
    let twice = |factor| format!("pub fn twice(a: i32) -> i32 {{ a * {factor} }}\n");
    let repo = red_then_green(&base, test, "src/lib.rs", &twice(3), &twice(2));
    assert_has(repo.ok("config list")["values"]["test.command"].to_string(), "nextest");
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

#[test]
#[ignore = "needs Go"]
fn gos_cache_of_passes_does_not_hide_a_new_flake() {
    let repo = Shell::crew("", "go test -json ./...", 0);
    let test = "package m\nimport \"testing\"\nfunc TestWorks(t *testing.T) { if !Works() { t.Fatal() } }\n";
    repo.commit(&[
        ("go.mod", "module m\n"),
        ("m.go", "package m\nfunc Works() bool { return true }\n"),
        ("m_test.go", test),
    ]);
    let notes = repo.outside("notes").display().to_string();
    repo.set("test.format", "go-json").set("test.writable", &notes);
    let fails_every_third_time = format!(
        "package m\nimport \"os\"\nfunc Works() bool {{
            runs, _ := os.ReadFile(\"{notes}/runs\")
            os.WriteFile(\"{notes}/runs\", append(runs, 'x'), 0600)
            return len(runs)%3 != 0
        }}\n"
    );
    repo.branch("flaky", &[("m.go", &fails_every_third_time)]);
    assert_has(repo.exits(3, "verify --head flaky --kind chore").to_string(), "TestWorks sometimes fails");
}

/// Two modules, built with Debian's copies of Maven's plugins and of JUnit.
#[test]
#[ignore = "needs Maven"]
fn maven() {
    let pom = |name: &str, rest: &str| {
        format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>{name}</artifactId><version>1</version>{rest}</project>"
        )
    };
    let member = "<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>\
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>";
    let test = |name: &str, sum| {
        format!(
            "public class {name}Test {{ @org.junit.Test public void adds() {{ org.junit.Assert.assertEquals({sum}, 2 + 3); }} }}"
        )
    };
    let repo = Shell::with_files(&[
        (".gitignore", "target\n"),
        (".mvn/maven.config", "--offline -Dmaven.repo.local=/usr/share/maven-repo\n"),
        ("pom.xml", &pom("top", "<packaging>pom</packaging><modules><module>a</module><module>b</module></modules>")),
        ("a/pom.xml", &pom("a", member)),
        ("b/pom.xml", &pom("b", member)),
        ("a/src/test/java/ATest.java", &test("A", 5)),
        ("b/src/test/java/BTest.java", &test("B", 5)),
    ]);
    repo.ok("init");
    assert_eq!(repo.ok("verify")["tests"]["passed"], 2);
    repo.branch("broken", &[("a/src/test/java/ATest.java", &test("A", 6))]);
    assert_has(repo.exits(5, "verify --head broken").to_string(), "ATest::adds fails");
}

#[test]
#[ignore = "needs Mocha, Jest and Vitest"]
fn a_known_failure_excuses_no_other_part_of_a_script() {
    for runner in ["mocha --ui tdd a.test.js", "jest", "vitest --globals", "node --test"] {
        let package =
            json!({"scripts": {"test": format!("{runner} && sh other.sh"), "tap": "node --test --test-reporter=tap"}});
        let test = "const t = globalThis.test ?? require('node:test');\nt('fine', () => {});\nt('known', () => { throw Error(); });";
        let repo = Shell::with_files(&[("package.json", &package.to_string()), ("a.test.js", test), ("other.sh", "")]);
        repo.ok("init");
        assert_eq!(repo.set("test.known_failures", "known").ok("verify")["tests"]["failed"], 1, "{runner}");
        repo.branch("broken", &[("other.sh", "exit 1")]);
        repo.exits(5, "verify --head broken");
    }
}
