//! The units. These need systemd's tools, but no running systemd: `cargo test -- --ignored systemd::`.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::*;

#[test]
#[ignore = "needs systemd-analyze"]
fn the_units_are_valid_with_the_path_that_cargo_installs_to() {
    let shell = Shell::bare();
    shell.sh(&format!(
        "mkdir -p run home/.cargo/bin; ln -s {DEVRAGD} {DEVRAG} home/.cargo/bin; cp {}/systemd/* .",
        env!("CARGO_MANIFEST_DIR")
    ));
    assert_eq!(
        shell.sh("systemd-analyze --user verify --recursive-errors=no ./devragd.* ./devrag-watch@srv-app.service 2>&1"),
        ""
    );
}

#[test]
#[ignore = "needs systemd-socket-activate"]
fn an_activated_daemon_says_when_it_is_ready_and_leaves_the_socket_to_systemd() {
    let repo = Shell::with_files(&[]);
    repo.sh("mkdir -p ../run/devrag");
    let notices = UnixDatagram::bind(repo.outside("notify")).unwrap();
    notices.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let next_notice = || {
        let mut notice = [0; 64];
        let length = notices.recv(&mut notice).unwrap();
        String::from_utf8_lossy(&notice[..length]).trim().to_owned()
    };
    let mut command = repo.command("systemd-socket-activate");
    command
        .arg("--listen")
        .arg(repo.socket())
        .arg(format!("--setenv=NOTIFY_SOCKET={}", repo.outside("notify").display()));
    let mut daemon = Background(command.arg(DEVRAGD).stderr(std::process::Stdio::null()).spawn().unwrap());
    wait_for("the socket", || repo.socket().exists());

    repo.ok("init");
    assert_eq!((next_notice(), repo.daemon_pid()), ("READY=1".into(), Some(daemon.0.id() as i32)));
    daemon.signal(Signal::TERM);
    assert_eq!((next_notice(), daemon.exit_code()), ("STOPPING=1".into(), Some(0)));
    assert!(repo.socket().exists());
}
