//! A scratch HOME with a repository and a daemon of its own.

mod reply;
mod wire;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};
pub use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::reply::Reply;
pub use self::wire::Wire;

pub const DEVRAG: &str = env!("CARGO_BIN_EXE_devrag");
pub const DEVRAGD: &str = env!("CARGO_BIN_EXE_devragd");

/// Scripted agents start with this. Each launch leaves its prompt in `$NOTES`, and a line in `$NOTES/launches`.
const PRELUDE: &str = r#"
task=$DEVRAG_TASK attempt=$DEVRAG_ATTEMPT
prompt=$NOTES/prompt-$task-$DEVRAG_PHASE
cat > "$prompt"
echo "$task $DEVRAG_PHASE $attempt" >> "$NOTES/launches"
report() { echo "{\"outcome\":\"$1\"${2:+,$2}}"; }
await() { until [ -e "$NOTES/$1" ]; do sleep 0.02; done; }
"#;

/// A directory and an environment to run `devrag` and `git` in.
#[derive(Clone)]
pub struct Shell {
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    root: Arc<Root>,
}

struct Root(TempDir);

impl Shell {
    /// Outside any repository.
    pub fn bare() -> Self {
        // Not in /tmp, to which confined tests may write.
        let root =
            tempfile::Builder::new().prefix("devrag-").tempdir_in("/var/tmp").or_else(|_| tempfile::tempdir()).unwrap();
        let dir = root.path().canonicalize().unwrap();
        let below = |name: &str| dir.join(name).display().to_string();
        let binaries = Path::new(DEVRAG).parent().unwrap().display();
        let tool_home = |name, usual| {
            env::var(name).unwrap_or_else(|_| format!("{}/{usual}", env::var("HOME").unwrap_or_default()))
        };
        let env = [
            ("HOME", below("home")),
            ("XDG_RUNTIME_DIR", below("run")),
            ("NOTES", below("notes")),
            ("PATH", format!("{}:{binaries}:{}", below("bin"), env::var("PATH").unwrap())),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("CARGO_HOME", tool_home("CARGO_HOME", ".cargo")),
            ("RUSTUP_HOME", tool_home("RUSTUP_HOME", ".rustup")),
        ];
        let shell = Self { env: env.map(|(name, value)| (name.into(), value)).into(), dir, root: Arc::new(Root(root)) };
        shell.write(
            "home/.gitconfig",
            "[user]\nname = Tester\nemail = tester@example.invalid\n[init]\ndefaultBranch = main\n",
        );
        shell.write("notes/launches", "");
        shell
    }

    /// In a repository with one commit, before `devrag init`.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let repo = Self::bare().at("repo");
        fs::create_dir(&repo.dir).unwrap();
        repo.git("init -q");
        repo.commit(files);
        repo
    }

    pub fn repo() -> Self {
        let repo = Self::with_files(&[("README", "hello\n")]);
        repo.ok("init");
        repo
    }

    /// With a scripted worker and `tasks` tasks, under `review.by = gates`.
    pub fn crew(worker: &str, test: &str, tasks: usize) -> Self {
        let repo = Self::repo();
        repo.agent("worker", worker).set("test.command", test).set("review.by", "gates");
        (1..=tasks).for_each(|number| _ = repo.ok(&format!("task create 'Task {number}'")));
        repo
    }

    pub fn agent(&self, role: &str, script: &str) -> &Self {
        let file = self.outside(&format!("{role}.sh"));
        fs::write(&file, [PRELUDE, script].concat()).unwrap();
        if role == "manager" {
            self.set("review.by", "agent");
        }
        self.set(&format!("agent.{role}"), &format!("sh {}", file.display()))
    }

    pub fn set(&self, key: &str, value: &str) -> &Self {
        Reply::of(self.command(DEVRAG).args(["--json", "config", "set", key, value])).data(0);
        self
    }

    pub fn at(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(dir), ..self.clone() }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut shell = self.clone();
        shell.env.insert(name.into(), value.to_string());
        shell
    }

    /// With the settings by which package managers reach their registries from this machine.
    pub fn with_registries(mut self) -> Self {
        let starts = ["SSL_", "NODE_EXTRA_", "PIP_", "UV_", "REQUESTS_", "npm_config_", "YARN_", "COREPACK_", "PYENV_"];
        let is_for_registries =
            |name: &str| starts.iter().any(|start| name.starts_with(start)) || name.to_lowercase().ends_with("_proxy");
        self.env.extend(env::vars().filter(|(name, _)| is_for_registries(name)));
        self
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.0.path().canonicalize().unwrap().join(name)
    }

    pub fn socket(&self) -> PathBuf {
        self.outside("run/devrag/devragd.sock")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// `devrag` with these arguments, split as a shell would.
    pub fn devrag(&self, line: &str) -> Command {
        let mut command = self.command(DEVRAG);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn call(&self, line: &str) -> Reply {
        Reply::of(&mut self.devrag(&format!("--json {line}")))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        self.exits(0, line)
    }

    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> Value {
        self.call(line).data(code)
    }

    /// Returns the message.
    #[track_caller]
    pub fn refused(&self, kind: &str, line: &str) -> String {
        self.call(line).error(kind)
    }

    /// What a person would see, on stdout and then stderr.
    pub fn text(&self, line: &str) -> String {
        let reply = Reply::of(&mut self.devrag(line));
        reply.stdout + &reply.stderr
    }

    pub fn start(&self, line: &str) -> Background {
        Background(self.devrag(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let reply = Reply::of(self.command("sh").args(["-ec", script]));
        assert_eq!(reply.code, 0, "{script}: {reply:?}");
        reply.stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        self.sh(&format!("git {line}"))
    }

    pub fn write(&self, name: impl AsRef<Path>, text: &str) {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn script(&self, name: impl AsRef<Path>, body: &str) {
        self.write(&name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap_or_default()
    }

    pub fn note(&self, name: &str) -> String {
        self.read(self.outside("notes").join(name))
    }

    pub fn cue(&self, name: &str) {
        self.write(self.outside("notes").join(name), "");
    }

    pub fn launches(&self) -> Vec<String> {
        self.note("launches").lines().map(Into::into).collect()
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(name, text)| self.write(name, text));
        self.sh("git add -A; git commit -q --allow-empty -m 'By hand'; git rev-parse HEAD")
    }

    /// Commits on a new branch, and comes back.
    pub fn branch(&self, name: &str, files: &[(&str, &str)]) -> String {
        self.git(&format!("switch -q -c {name}"));
        let commit = self.commit(files);
        self.git("switch -q -");
        commit
    }

    pub fn task(&self, id: &str) -> Value {
        self.ok(&format!("task show {id}"))["task"].take()
    }

    pub fn reason(&self, id: &str) -> String {
        self.task(id)["reason"].as_str().unwrap_or_default().to_owned()
    }

    pub fn events(&self) -> Vec<Value> {
        self.text("events").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn daemon_pid(&self) -> Option<i32> {
        self.ok("daemon status")["pid"].as_i64().map(|pid| pid as i32)
    }

    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid().expect("a daemon is running");
        signal(pid, Signal::KILL);
        wait_for("the daemon's death", || !is_alive(pid));
    }

    /// The live processes that were started with this shell's HOME, by name.
    pub fn processes(&self) -> Vec<String> {
        let home = format!("HOME={}\0", self.env["HOME"]);
        let ours = |entry: &fs::DirEntry| self.read(entry.path().join("environ")).contains(&home);
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries.filter(ours).map(|entry| self.read(entry.path().join("comm")).trim().to_owned()).collect()
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        let runtime = self.0.path().join("run");
        _ = Command::new(DEVRAG).args(["daemon", "stop"]).env_clear().env("XDG_RUNTIME_DIR", runtime).output();
    }
}

/// A child that does not outlive its test.
pub struct Background(pub Child);

impl Background {
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("its exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.0.id() as i32, which);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn signal(pid: i32, which: Signal) {
    _ = kill_process(Pid::from_raw(pid).unwrap(), which);
}

pub fn is_alive(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !condition() {
        assert!(Instant::now() < deadline, "still waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}
