//! Python: the command that gives a checkout the packages that its tests need.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use devrag_git::disk;
use devrag_process::{Cancel, Program};
use toml_edit::{DocumentMut, Item};

use super::project::{Project, lookup, quoted};

/// With one of these, installing makes something that tests need: a version module, a script or an extension.
const MADE_BY_INSTALLING: [&str; 12] = [
    "version-file",
    "version_file",
    "write_to",
    "project.scripts",
    "poetry.scripts",
    "entry-points",
    "entry_points",
    "ext_modules",
    "ext-modules",
    "maturin",
    "scikit-build",
    "meson-python",
];
const TEST_NAMES: [&str; 3] = ["test", "tests", "testing"];
const LIST_PACKAGES: &str = "import importlib.metadata as m; print(*(d.metadata['Name'] for d in m.distributions()))";
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);

/// A dependency group or an extra.
struct Group {
    is_extra: bool,
    name: String,
    /// Those that every platform needs.
    packages: BTreeSet<String>,
}

pub(super) fn setup(project: &Project, uses_pytest: bool) -> Option<String> {
    let manifest = project.read_toml("pyproject.toml");

    // `uv run` leaves a lock file even where the packages came from `uv pip install`.
    let is_declared = !uses_pytest || manifest.to_string().contains("\"pytest");
    let has_uv_venv = project.read(".venv/pyvenv.cfg").contains("\nuv = ") && project.has_program("uv");
    let can_sync = is_declared && has_uv_venv && manifest.contains_key("project");
    let is_for_poetry = lookup(&manifest, &["tool", "poetry"]).is_some() && project.has_program("poetry");
    if project.is_committed("uv.lock") || can_sync {
        Some(uv(project, &manifest, uses_pytest))
    } else if project.has("poetry.lock") || is_for_poetry {
        Some(poetry(project, &manifest))
    } else if project.has("Pipfile.lock") {
        Some("pipenv sync --dev".to_owned())
    } else {
        pip(project, &manifest, uses_pytest)
    }
}

fn uv(project: &Project, manifest: &DocumentMut, uses_pytest: bool) -> String {
    let mut command = if project.is_committed("uv.lock") { "uv sync --frozen" } else { "uv sync" }.to_owned();
    if lookup(manifest, &["tool", "uv", "workspace"]).is_some() {
        command += " --all-packages";
    }
    let conflicts = lookup(manifest, &["tool", "uv", "conflicts"]).map(Item::to_string).unwrap_or_default();
    let mut groups = groups(manifest);
    groups.retain(|group| !conflicts.contains(&format!("\"{}\"", group.name)));
    for group in wanted(groups, &installed_in_virtualenv(project).unwrap_or_default()) {
        command += &format!(" --{} {}", if group.is_extra { "extra" } else { "group" }, quoted(&group.name));
    }
    if uses_pytest
        && !project.read("uv.lock").contains("name = \"pytest\"")
        && !manifest.to_string().contains("\"pytest")
    {
        command += " && uv pip install pytest";
    }
    command
}

fn poetry(project: &Project, manifest: &DocumentMut) -> String {
    let mut command = "poetry install".to_owned();
    // It installs every group that is not marked as optional.
    let is_optional = |name: &str| lookup(manifest, &["tool", "poetry", "group", name, "optional"]).is_some();
    for Group { is_extra, name, .. } in wanted(groups(manifest), &installed_in_virtualenv(project).unwrap_or_default())
    {
        if is_extra || is_optional(&name) {
            command += &format!(" --{} {}", if is_extra { "extras" } else { "with" }, quoted(&name));
        }
    }
    command
}

/// A checkout sees the user's packages, so this installs only what they lack.
fn pip(project: &Project, manifest: &DocumentMut, uses_pytest: bool) -> Option<String> {
    let installed = installed_in_virtualenv(project).unwrap_or_else(|| installed_for_python(project));
    let is_package = project.has("setup.py") || manifest.contains_key("build-system");
    let config = ["pyproject.toml", "setup.cfg", "setup.py"].map(|name| project.read(name)).concat();
    let needed = packages(lookup(manifest, &["project", "dependencies"]));
    if (!uses_pytest || installed.contains("pytest")) && needed.is_subset(&installed) {
        // A task may add a dependency. What is installed already needs no network.
        let needs_installing = !needed.is_empty() || MADE_BY_INSTALLING.iter().any(|key| config.contains(key));
        if is_package && needs_installing {
            return Some("pip install -e .".to_owned());
        }
        return project.is_committed("requirements.txt").then(|| "pip install -r requirements.txt".to_owned());
    }
    let (extras, groups): (Vec<_>, Vec<_>) =
        wanted(groups(manifest), &BTreeSet::new()).into_iter().partition(|group| group.is_extra);
    let mut words = vec!["pip install".to_owned()];
    if is_package {
        let names: Vec<_> = extras.iter().map(|extra| extra.name.as_str()).collect();
        words.push(format!("-e {}", quoted(format!(".[{}]", names.join(",")).trim_end_matches("[]"))));
    }
    let is_for_tests = |path: &&str| {
        let is_list = path.contains("requirements") && path.ends_with(".txt") && path.matches('/').count() < 2;
        is_list && (*path == "requirements.txt" || !path.contains("doc") && project.read(path).contains("pytest"))
    };
    words.extend(project.files().filter(is_for_tests).take(2).map(|path| format!("-r {}", quoted(path))));
    // Older versions of pip do not read groups.
    let mut more: BTreeSet<String> = groups.into_iter().flat_map(|group| group.packages).collect();
    if !is_package {
        more.extend(needed);
    }
    if uses_pytest {
        more.insert("pytest".to_owned());
    }
    words.extend(more.iter().map(|name| quoted(name)));
    Some(words.join(" "))
}

/// Those for tests, and those that the user has installed.
fn wanted(groups: Vec<Group>, installed: &BTreeSet<String>) -> Vec<Group> {
    let is_for_tests = |group: &Group| TEST_NAMES.contains(&group.name.as_str());
    let with_pytest = groups.iter().position(|group| group.packages.contains("pytest"));
    let stand_in =
        with_pytest.filter(|_| !groups.iter().any(|group| is_for_tests(group) && group.packages.contains("pytest")));
    let is_installed = |group: &Group| !group.packages.is_empty() && group.packages.is_subset(installed);
    let is_wanted = |(at, group): &(usize, Group)| is_for_tests(group) || stand_in == Some(*at) || is_installed(group);
    groups.into_iter().enumerate().filter(is_wanted).map(|(_, group)| group).collect()
}

fn groups(manifest: &DocumentMut) -> Vec<Group> {
    let tables: [(&[&str], bool); 4] = [
        (&["dependency-groups"], false),
        (&["tool", "poetry", "group"], false),
        (&["project", "optional-dependencies"], true),
        (&["tool", "poetry", "extras"], true),
    ];
    let mut groups = Vec::new();
    for (keys, is_extra) in tables {
        for (name, item) in
            lookup(manifest, keys).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
        {
            groups.push(Group { is_extra, name: name.to_owned(), packages: packages(Some(item)) });
        }
    }
    groups
}

/// From a list of requirements, or from a group of Poetry's.
fn packages(item: Option<&Item>) -> BTreeSet<String> {
    let listed = item.and_then(Item::as_array).into_iter().flatten().filter_map(|value| value.as_str());
    let table = item.and_then(|group| group.get("dependencies")?.as_table_like());
    let keyed = table.into_iter().flat_map(|table| table.iter()).map(|(name, _)| name);
    listed.filter(|requirement| !requirement.contains(';')).chain(keyed).map(normalized).collect()
}

/// The name at the start of a requirement.
fn normalized(requirement: &str) -> String {
    let name = requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

/// `None` if the project has no virtualenv. It is read and not run, because it may have come with the repository.
fn installed_in_virtualenv(project: &Project) -> Option<BTreeSet<String>> {
    let entries = |dir: PathBuf| disk::entries(&dir).unwrap_or_default();
    let versions = entries(devrag_jobs::virtualenv_in(project.root)?.join("lib"));
    let folders = versions.into_iter().flat_map(|version| entries(version.join("site-packages")));
    let name = |folder: PathBuf| {
        Some(normalized(folder.file_name()?.to_str()?.strip_suffix(".dist-info")?.split('-').next()?))
    };
    Some(folders.filter_map(name).collect())
}

fn installed_for_python(project: &Project) -> BTreeSet<String> {
    let program = Program::new(["python3", "-c", LIST_PACKAGES], "/", project.env.clone());
    let names =
        program.output(LISTING_TIMEOUT, &Cancel::default(), None).map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&names).split_whitespace().map(normalized).collect()
}
