//! A task lands in any repository that Git accepts.

use crate::harness::*;

#[track_caller]
fn lands(repo: &Shell, test: &str) {
    repo.ok("init");
    repo.agent("worker", "echo more >> src/a").set("test.command", test).set("review.by", "gates");
    repo.ok("task create Add");
    repo.ok("doctor --trial");
    repo.ok("run");
    assert_eq!(repo.git("show main:src/a"), "new\nmore");
}

fn origin() -> Shell {
    let origin = Shell::with_files(&[("src/a", "old\n")]);
    origin.branch("other", &[("src/b", "")]);
    origin.commit(&[("src/a", "new\n")]);
    origin.git("config uploadpack.allowFilter true");
    origin
}

#[test]
fn shallow_and_partial_clones() {
    let origin = origin();
    for (name, option) in
        [("shallow", "--depth=1"), ("treeless", "--filter=tree:0"), ("blobless", "--filter=blob:none")]
    {
        origin.git(&format!("clone -q {option} file://$PWD ../{name}"));
        lands(&origin.at(format!("../{name}")), "git log -1 && git status");
    }
}

#[test]
fn a_submodule_and_a_separate_git_directory() {
    let origin = origin();
    origin.sh("git clone -q --separate-git-dir ../elsewhere . ../separate; git init -q ../super");
    origin.at("../super").git("-c protocol.file.allow=always submodule add -q $PWD/../repo lib");
    for place in ["../separate", "../super/lib"] {
        lands(&origin.at(place), "true");
        assert_eq!(origin.at(place).sh("cat src/a; git status -s"), "new\nmore");
    }
}

#[test]
fn a_bare_repository_with_and_without_worktrees() {
    let origin = origin();
    origin.sh("git clone -q --bare . ../alone.git; git clone -q --bare . ../top/.bare; cd ../top; echo 'gitdir: ./.bare' > .git; git worktree add -q main");
    lands(&origin.at("../alone.git"), "true");
    lands(&origin.at("../top"), "true");
    assert_eq!(origin.at("../top/main").sh("cat src/a; git status -s"), "new\nmore");
}

#[test]
fn a_dependency_in_a_sibling_folder() {
    let repo = origin();
    repo.write("../lib/code", "first");
    repo.commit(&[("pyproject.toml", "tool.paths = ['../lib']\n")]);
    lands(&repo, "grep first ../lib/code");
    repo.write("../lib/code", "second");
    repo.exits(5, "verify");
}

#[test]
#[ignore = "needs git-lfs and git-crypt"]
fn filters_that_keep_state_in_the_git_directory() {
    let repo = origin();
    repo.sh(
        "git lfs install; git lfs track '*.bin'; git crypt init; echo 'private filter=git-crypt' >> .gitattributes",
    );
    repo.commit(&[("model.bin", "weights\n"), ("private", "plain\n")]);
    lands(
        &repo,
        "grep weights model.bin && grep plain private && touch model.bin && git status -s && git lfs ls-files",
    );
}
