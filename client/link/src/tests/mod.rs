//! The link against scripted daemons, on real sockets.

mod fake;

use std::fs;
use std::os::unix::net::UnixListener;
use std::sync::mpsc;

use devrag_proto::methods::{RunStatus, RunStop, TaskComment};
use devrag_proto::{TaskId, limits};
use serde_json::{Value, json};

use self::fake::Scratch;
use super::*;

fn read(link: &mut Link) -> Result<Value> {
    link.call_raw(&RunStatus {}).map(|reply| reply.json)
}

fn write(link: &mut Link) -> Result<Value> {
    link.call_raw(&RunStop {}).map(|reply| reply.json)
}

fn locked_by(socket: &Path) -> Error {
    ErrorKind::RepoLockedError.because("locked").data(json!({"socket": socket}))
}

#[test]
fn a_call_carries_its_caller_and_brings_back_unknown_fields() {
    let scratch = Scratch::new();
    let home = scratch.path("home");
    let daemon = scratch.serve("home", move |daemon| {
        let mut call = daemon.expect("status");
        let caller = &call.request["params"]["caller"];
        assert_eq!((&caller["version"], &caller["env"]["DEVRAG_SOCKET"]), (&json!(VERSION), &json!(home)));
        call.reply(json!({"from_the_future": 1}));
    });
    assert_eq!(read(&mut scratch.link()), Ok(json!({"from_the_future": 1})));
    daemon.join().unwrap();
}

#[test]
fn an_unread_request_is_sent_again() {
    let scratch = Scratch::new();
    scratch.serve("home", |daemon| {
        daemon.ignore();
        daemon.expect("stop").reply(json!("once"));
    });
    assert_eq!(write(&mut scratch.link()), Ok(json!("once")));
}

#[test]
fn an_unanswered_request_is_sent_again_only_if_it_reads_or_has_a_key() {
    let scratch = Scratch::new();
    scratch.serve("home", |daemon| {
        daemon.expect("stop");
        for method in ["status", "stop"] {
            daemon.expect(method);
            daemon.expect(method).reply(json!("again"));
        }
    });
    let mut link = scratch.link();
    assert!(write(&mut link).unwrap_err().message.contains("may have taken effect"));
    assert_eq!(read(&mut link), Ok(json!("again")));
    link.caller_mut().key = Some("k".into());
    assert_eq!(write(&mut link), Ok(json!("again")));
}

#[test]
fn a_long_call_goes_on_while_the_daemon_answers_probes() {
    let scratch = Scratch::new();
    scratch.serve("home", |daemon| {
        let mut long = daemon.expect("stop");
        for _ in 0..3 {
            daemon.expect("daemon.status").reply(json!({}));
        }
        long.reply(json!("at last"));
    });
    assert_eq!(write(&mut scratch.link()), Ok(json!("at last")));
}

#[test]
fn a_wedged_daemon_is_named() {
    let scratch = Scratch::new();
    let _never_accepts = UnixListener::bind(scratch.path("home")).unwrap();
    let error = read(&mut scratch.link()).unwrap_err();
    assert_eq!(error.message, format!("the daemon (pid {}) does not answer", std::process::id()));
}

#[test]
fn a_locked_repository_is_followed_to_its_owner_until_that_one_is_gone() {
    let scratch = Scratch::new();
    let locked = locked_by(&scratch.path("owner"));
    scratch.serve("home", move |daemon| {
        daemon.expect("status").refuse(locked);
        daemon.expect("status").reply(json!("home"));
    });
    let owner = scratch.serve("owner", |daemon| (0..2).for_each(|_| daemon.expect("status").reply(json!("owner"))));
    let mut link = scratch.link();
    assert_eq!([read(&mut link), read(&mut link)], [Ok(json!("owner")), Ok(json!("owner"))]);
    owner.join().unwrap();
    assert_eq!(read(&mut link), Ok(json!("home")));
}

#[test]
fn an_owner_that_cannot_be_reached_leaves_the_lock_error() {
    let scratch = Scratch::new();
    let locked = locked_by(&scratch.path("owner"));
    let refusal = locked.clone();
    scratch.serve("home", move |daemon| (0..2).for_each(|_| daemon.expect("status").refuse(refusal.clone())));
    assert_eq!(read(&mut scratch.link()), Err(locked));
}

#[test]
fn an_older_daemon_is_replaced_unless_it_is_busy() {
    let scratch = Scratch::new();
    scratch.serve("home", |daemon| {
        for idle in [false, true] {
            daemon.expect("status").refuse(ErrorKind::VersionMismatchError.because("older"));
            let mut stop = daemon.expect("daemon.stop");
            assert_eq!(stop.request["params"], json!({"if_idle": true}));
            stop.reply(json!({"stopping": idle}));
        }
        daemon.expect("status").reply(json!("newer"));
    });
    let mut link = scratch.link();
    assert!(read(&mut link).unwrap_err().hint.unwrap().contains("busy"));
    assert_eq!(read(&mut link), Ok(json!("newer")));
}

#[test]
fn a_daemon_is_started_on_demand_and_gets_no_secrets() {
    let scratch = Scratch::new();
    scratch.install(r#"echo "$1 $2 $XDG_STATE_HOME $API_TOKEN" > seen; mv ready "$3""#);
    scratch.serve("ready", |daemon| daemon.expect("status").reply(json!("started")));
    let mut link = scratch.link();
    assert!(link.daemon_status().unwrap().is_none());
    assert_eq!(link.daemon_stop(&DaemonStop::default()), Ok(Shutdown::NotRunning));
    assert_eq!(read(&mut link), Ok(json!("started")));
    assert_eq!(fs::read_to_string(scratch.path("seen")).unwrap(), "--on-demand --socket /state \n");
}

#[test]
fn a_start_up_error_reaches_the_caller() {
    for (printed, message) in [
        (r#"{"type":"FileError","message":"disk full"}"#, "disk full"),
        ("missing libc", "the daemon did not start: missing libc"),
    ] {
        let scratch = Scratch::new();
        scratch.install(&format!("echo '{printed}' >&2; exit 1"));
        assert_eq!(read(&mut scratch.link()).unwrap_err().message, message);
    }
}

#[test]
fn what_cannot_be_sent_is_refused_with_its_cause() {
    let scratch = Scratch::new();
    let huge = TaskComment { id: TaskId(1), text: "x".repeat(limits::REQUEST_BYTES) };
    assert_eq!(scratch.link().call(&huge).unwrap_err().kind, ErrorKind::LimitError);
    let mut deep = Link::new(scratch.path(""), Env::default().with("DEVRAG_SOCKET", "x".repeat(200)));
    assert!(read(&mut deep).unwrap_err().message.contains("too long"));
}

#[test]
fn a_subscription_keeps_half_a_line_over_a_timeout_and_ends_with_its_error() {
    let scratch = Scratch::new();
    let (go_on, resumed) = mpsc::channel();
    scratch.serve("home", move |daemon| {
        let mut call = daemon.expect("events.subscribe");
        call.reply(json!(7));
        call.write(r#"{"params":{"subscription":7,"#);
        resumed.recv().unwrap();
        call.write("\"result\":{\"seq\":4}}}\n");
        call.write(&format!("{}\n", json!({"params": {"error": ErrorKind::StoreError.because("gone")}})));
    });
    let mut events = scratch.link().subscribe(3).unwrap();
    assert!(events.next_within(Duration::ZERO).unwrap().is_none());
    go_on.send(()).unwrap();
    let rest: Vec<_> = events.map(|event| event.map(|event| event.json)).collect();
    assert_eq!(rest, [Ok(json!({"seq": 4})), Err(ErrorKind::StoreError.because("gone"))]);
}
