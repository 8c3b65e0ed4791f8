//! Calls over connections that stay open.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use crate::harness::*;
use crate::*;

/// One request, ready to be sent again and again.
struct Caller {
    stream: BufReader<UnixStream>,
    request: String,
    reply: String,
}

impl Caller {
    fn new(repo: &Shell, method: &str, params: Value) -> Self {
        let wire = Wire::open(repo);
        Self { request: format!("{}\n", wire.request(method, params)), stream: wire.stream, reply: String::new() }
    }

    fn call(&mut self) -> f64 {
        self.reply.clear();
        let time = seconds(|| {
            self.stream
                .get_mut()
                .write_all(self.request.as_bytes())
                .and_then(|()| self.stream.read_line(&mut self.reply))
                .unwrap()
        });
        assert!(!self.reply.contains("\"error\""), "{}", self.reply);
        time
    }
}

fn show(repo: &Shell) -> Caller {
    Caller::new(repo, "task.show", json!({"id": "T-504"}))
}

pub fn reads() {
    let repo = backlog(100_000);
    let (ours, mut theirs) = UnixStream::pair().unwrap();
    let mut echo = Caller { stream: BufReader::new(ours), ..show(&repo) };
    std::thread::spawn(move || std::io::copy(&mut BufReader::new(theirs.try_clone().unwrap()), &mut theirs));
    let mut read = show(&repo);
    let rounds: Vec<_> =
        (0..20).map(|_| [&mut read, &mut echo].map(|caller| median((0..1000).map(|_| caller.call())))).collect();
    let [read, echo] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at])));
    report(
        "task.show on an open socket / a bare echo",
        read / echo,
        ..=4.0,
        &format!("{:.0} µs against {:.0}", read * 1e6, echo * 1e6),
    );
}

pub fn writes() {
    let repo = backlog(1_000);
    let mut log = File::create(repo.outside("synced")).unwrap();
    let create = |_| {
        let mut caller = Caller::new(&repo, "task.create", json!({"title": "One more", "caller": {"actor": "writer"}}));
        (0..500).for_each(|_| _ = caller.call());
    };
    let round =
        |_| (8000.0 / seconds(|| at_once(16, create)), 2000.0 / (0..2000).map(|_| sync_seconds(&mut log)).sum::<f64>());
    let (ours, bare): (Vec<_>, Vec<_>) = (0..5).map(round).unzip();
    let (ours, bare) = (median(ours), median(bare));
    report(
        "durable writes, 16 clients / one writer's fdatasync",
        ours / bare,
        3.0..,
        &format!("{ours:.0} a second against {bare:.0}"),
    );
}

/// The test command keeps one core busy, first on the branch and then on the merged tree.
pub fn under_load() {
    let repo = backlog(10_000);
    repo.set("test.command", "timeout 2 sh -c 'while :; do :; done'; true");
    let mut read = show(&repo);
    let mut p99 = |is_over: &mut dyn FnMut() -> bool| {
        let paced = std::iter::from_fn(|| {
            std::thread::sleep(Duration::from_micros(500));
            (!is_over()).then(|| read.call())
        });
        quantile(paced, 0.99)
    };
    let round = |number| {
        let (started, id) = (Instant::now(), 3 * number + 1);
        let idle = p99(&mut || started.elapsed().as_secs() >= 3);
        repo.branch(&format!("topic{id}"), &[(&format!("theirs{id}"), "")]);
        repo.commit(&[(&format!("ours{id}"), "")]);
        let script = format!(
            "devrag task claim {id}; devrag task branch {id} topic{id}; devrag task submit {id}; devrag task approve {id}"
        );
        std::thread::scope(|scope| {
            let merge = scope.spawn(|| repo.sh(&script));
            (p99(&mut || merge.is_finished()), idle)
        })
    };
    let (busy, idle): (Vec<_>, Vec<_>) = (0..3).map(round).unzip();
    let (busy, idle) = (median(busy), median(idle));
    report(
        "read p99 during tests and a merge / when idle",
        busy / idle,
        ..=3.0,
        &format!("{:.0} µs against {:.0}", busy * 1e6, idle * 1e6),
    );
}
