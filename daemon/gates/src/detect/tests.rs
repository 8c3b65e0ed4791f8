use std::fs;
use std::os::unix::fs::PermissionsExt;

use devrag_proto::Env;

use super::*;

/// A name that starts with `!` is not committed. The programs are those in `bin`.
fn detect_in(files: &[(&str, &str)]) -> Detected {
    let top = tempfile::tempdir().unwrap();
    let root = top.path().join("repo");
    for (name, text) in files {
        let path = root.join(name.trim_start_matches('!'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let committed = files.iter().filter(|(name, _)| !name.starts_with('!')).map(|(name, _)| name.to_string());
    detect(&Project::new(&root, &Env::default().with("PATH", root.join("bin").display()), committed.collect()))
}

#[track_caller]
fn check(files: &[(&str, &str)], setup: &str, command: &str, format: Format) {
    let found = detect_in(files);
    let suite = found.suite.unwrap();
    let start = suite.command.split(" --continue").next().unwrap();
    assert_eq!((found.setup.unwrap_or_default().as_str(), start, suite.format), (setup, command, format));
}

#[test]
fn compiled_languages_and_make() {
    check(&[("Cargo.toml", "")], "", "cargo test --no-fail-fast --workspace", Format::Libtest);
    check(&[("go.work", "")], "", "go test -json ./...", Format::GoJson);
    check(&[("pom.xml", ""), ("mvnw", "")], "", "./mvnw --batch-mode --fail-at-end test", Format::Junit);
    check(&[("build.gradle.kts", "")], "", "gradle --no-daemon", Format::Junit);
    check(&[("Makefile", "test := x\nall check : a\n\ttest: no\n")], "", "make check", Format::ExitCode);
}

#[test]
fn python_gets_the_groups_that_its_tests_need() {
    let (test, pytest) = (("tests/test_a.py", "def test_a(): pass"), "python3 -m pytest");
    let manifest = "[build-system]\n[project.optional-dependencies]\nqa = ['pytest>=8']\nfast = ['Py_Yaml']\ndocs = ['sphinx']\n\
        [dependency-groups]\ntests = ['freezegun']\n";
    let (manifest, lock) = (("pyproject.toml", manifest), ("uv.lock", "name = \"pytest\""));
    check(&[test, manifest, lock], "uv sync --frozen --group tests --extra qa", pytest, Format::Junit);
    let installed = [("!.venv/pyvenv.cfg", ""), ("!.venv/lib/p/site-packages/py_yaml-1.dist-info/x", "")];
    check(
        &[test, manifest, lock, installed[0], installed[1]],
        "uv sync --frozen --group tests --extra qa --extra fast",
        pytest,
        Format::Junit,
    );
    check(&[test, manifest], "pip install -e '.[qa]' freezegun pytest", pytest, Format::Junit);

    let poetry = "[tool.poetry.group.ci]\noptional = true\n[tool.poetry.group.ci.dependencies]\npytest = '*'\n";
    check(&[test, ("pyproject.toml", poetry), ("poetry.lock", "")], "poetry install --with ci", pytest, Format::Junit);
}

#[test]
fn an_environment_that_has_pytest_is_enough_unless_installing_makes_something() {
    let files = [
        ("test_a.py", "def test_a(): pass"),
        ("!.venv/pyvenv.cfg", ""),
        ("!.venv/lib/p/site-packages/pytest-8.dist-info/x", ""),
    ];
    for (more, setup) in [
        ("", ""),
        ("[project.scripts]", "pip install -e ."),
        ("[project]\ndependencies = ['pytest']", "pip install -e ."),
        ("version-file = 'v.py'", "pip install -e ."),
    ] {
        let manifest = format!("[build-system]\n{more}");
        check(&[&files[..], &[("pyproject.toml", &manifest)]].concat(), setup, "python3 -m pytest", Format::Junit);
    }
}

#[test]
fn unittest_starts_above_the_tests_package() {
    let test = ("tests/test_a.py", "class A(unittest.TestCase):\n    def test_a(self): pass");
    check(&[test], "", "python3 -m unittest discover -s tests", Format::Junit);
    check(&[test, ("tests/__init__.py", "")], "", "python3 -m unittest discover", Format::Junit);
}

#[test]
fn a_runner_is_found_through_scripts() {
    for (scripts, command, format) in [
        (r#""test":"tsc && node node_modules/jest/bin/jest.js && eslint .""#, "npm test", Format::Junit),
        (r#""test":"run-s lint test:*","test:unit":"c8 mocha""#, "npm test", Format::Junit),
        (r#""test":"pnpm run /^test:/","test:unit":"tsx --test""#, "npm test", Format::Junit),
        (r#""test":"jest --watch","test:ci":"jest""#, "npm run test:ci", Format::Junit),
        (r#""test":"xo && ava","other":"jest""#, "npm test", Format::ExitCode),
        (r#""test":"turbo run unit","unit":"vitest""#, "npm test", Format::ExitCode),
        (r#""test":"bun test src""#, "bun test src", Format::Junit),
    ] {
        check(
            &[("package.json", &format!("\u{feff}{{\"scripts\":{{{scripts}}}}}"))],
            "npm install --no-package-lock",
            command,
            format,
        );
    }
    assert!(
        detect_in(&[("package.json", r#"{"scripts":{"test":"echo no test specified && exit 1"}}"#)]).suite.is_none()
    );
}

#[test]
fn each_package_manager_installs_what_is_locked() {
    let package = ("package.json", r#"{"scripts":{"test":"vitest"},"dependencies":{}}"#);
    for (lock, setup, command) in [
        (("package-lock.json", ""), "npm ci", "npm test"),
        (("!package-lock.json", ""), "npm install --no-package-lock", "npm test"),
        (("pnpm-lock.yaml", ""), "pnpm install --frozen-lockfile", "pnpm test"),
        (("yarn.lock", "# yarn lockfile v1"), "yarn install --frozen-lockfile", "yarn test"),
        (("yarn.lock", "__metadata:"), "yarn install --immutable", "yarn test"),
        (("bun.lockb", ""), "bun install --frozen-lockfile", "bun run test"),
    ] {
        check(&[package, lock], setup, command, Format::Junit);
    }
}

#[test]
fn a_workspace_is_built_if_the_user_has_built_it() {
    let top = ("package.json", r#"{"packageManager":"pnpm@10.0.0","scripts":{"build":"tsc -b"}}"#);
    let member = ("a/package.json", r#"{"main":"./dist/a.js","scripts":{"test":"node --test"}}"#);
    let files = [top, member, ("pnpm-workspace.yaml", ""), ("!a/dist/a.js", "")];
    check(&files[..3], "pnpm install", "pnpm --recursive --no-bail run test", Format::Junit);
    check(&files, "pnpm install", "pnpm run build && pnpm --recursive --no-bail run test", Format::Junit);
}

#[test]
fn linters_that_only_check_are_proposed() {
    let package = r#"{"scripts":{"test":"jest","lint":"eslint --fix","typecheck":"tsc"}}"#;
    let found = detect_in(&[("Cargo.toml", ""), ("rustfmt.toml", ""), ("package.json", package), ("!bin/npm", "")]);
    let commands: Vec<_> = found.checks.iter().map(|check| check.suite.command.as_str()).collect();
    assert_eq!(commands, ["cargo fmt --all --check", "npm run typecheck", "npm test"]);
}

#[test]
fn only_a_folder_beside_the_repository_is_a_sibling() {
    let manifest = r#"a = { path = "../../lib/core" } b = { path = "../inner" } c = "../../missing""#;
    assert_eq!(detect_in(&[("x/Cargo.toml", manifest), ("!../lib/a", ""), ("!../inner/a", "")]).siblings, ["lib"]);
}
