//! What a person sees.

use std::fs::File;
use std::io::Read;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::harness::*;

/// All that the command writes to a terminal of 60 columns. `watch` sees it grow.
fn on_a_terminal(shell: &Shell, line: &str, mut watch: impl FnMut(&str)) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = File::from(openpt(flags).unwrap());
    unlockpt(&screen)
        .and(tcsetwinsize(&screen, Winsize { ws_row: 24, ws_col: 60, ws_xpixel: 0, ws_ypixel: 0 }))
        .unwrap();
    let end = || ioctl_tiocgptpeer(&screen, flags).unwrap();
    let _child = Background(shell.with("TERM", "xterm").devrag(line).stdout(end()).stderr(end()).spawn().unwrap());
    let (mut all, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = screen.read(&mut chunk) {
        all.extend(&chunk[..length]);
        watch(&String::from_utf8_lossy(&all));
    }
    String::from_utf8(all).unwrap()
}

#[test]
fn a_run_is_live_on_a_terminal_and_plain_in_a_pipe() {
    let repo = Shell::crew(
        r"printf 'reading \033]0;x\007 and a great deal more than fits on the line\n'; await seen; touch $task",
        "true",
        1,
    );
    let shown = on_a_terminal(&repo.with("NO_COLOR", 1), "run --workers 2", |so_far| {
        _ = so_far.contains("reading").then(|| repo.cue("seen"))
    });
    assert!(
        shown.contains("0 of 1 merged") && shown.contains("2  idle") && shown.contains("reading ␛]0;x␇ and a great…"),
        "{shown}"
    );
    assert!(
        !shown.contains("\x1b[0m") && !shown.contains("\x1b]") && shown.ends_with("Nothing is left to do.\r\n"),
        "{shown}"
    );
    repo.ok("task create Again");
    assert!(!repo.text("run").contains('\x1b'));
}

#[test]
fn tables_have_colour_and_fit_the_width() {
    let repo = Shell::repo();
    repo.ok(&format!("task create '{}'", "修复 ".repeat(30)));
    assert_has(on_a_terminal(&repo, "task list", |_| {}), "\x1b[1mT-1");
    let shown = on_a_terminal(&repo.with("NO_COLOR", 1), "task list", |_| {});
    assert!(
        shown.lines().all(|line| line.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum::<usize>() <= 60),
        "{shown}"
    );
}

#[test]
fn the_tree_shows_parents_and_what_each_task_waits_for() {
    let repo = Shell::repo();
    repo.sh("for task in 'All --kind epic' 'Db --parent 1' 'Api --parent 1 --needs 2' 'Index --parent 2'; do devrag task create $task; done");
    let expected = "\
T-1        todo  epic     All
├─ T-2     todo  waiting  Db
│  └─ T-4  todo  ready    Index
└─ T-3     todo           Api  (waits for T-2)
";
    assert_eq!(repo.text("task list --tree"), expected);
}

#[test]
fn a_tasks_diff_and_evidence_are_shown_before_and_after_its_merge() {
    let repo = Shell::crew("echo new >> README", "true", 1);
    repo.refused("BranchNotFoundError", "task diff 1");
    repo.set("review.by", "human").exits(3, "run");
    let before = repo.text("task diff 1");
    assert_has(&before, " hello\n+new\n");
    assert_has(repo.text("task show 1"), "Evidence\n  pass");
    repo.ok("task approve 1");
    assert_eq!(repo.text("task diff 1"), before);
}

#[test]
fn completions_and_man_pages_come_from_the_grammar() {
    let shell = Shell::bare();
    assert_has(shell.text("completions bash"), "--pause-on-needs-human");
    assert_has(shell.sh("devrag man man1; cat man1/devrag-task-create.1"), "devrag task create");
}
