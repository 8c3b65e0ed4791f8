//! Starting a runner: the user's command or a pod, and then the greeting.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::ChildStdout;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use devrag_jobs::{JobError, Result};
use devrag_process::{Cancel, Excerpt, Program};
use devrag_proto::{Env, ErrorKind};
use parking_lot::Mutex;

use super::runner::{Runner, Transport};
use super::stderr::StderrTail;
use crate::channel::{Channel, TICK};
use crate::kubernetes::{Cluster, Pod};
use crate::protocol::{GREETING, Order, Purpose, Reply, version};
use crate::settings::{ExecutorSettings, Launcher};

/// All that `executor.command` gets unasked, because `srun` takes its whole environment along.
const FOR_THE_COMMAND: &str = "PATH HOME USER LOGNAME XDG_RUNTIME_DIR SSH_AUTH_SOCK SLURM_CONF DOCKER_HOST \
    DOCKER_CONTEXT DOCKER_CONFIG CONTAINER_HOST KUBECONFIG";
const CHOOSING_THE_MACHINE: [&str; 5] = ["KUBECONFIG", "SLURM_CONF", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST"];
const BANNER_BYTES: u64 = 64 << 10;
/// A command that has not greeted by then is taken to be in a queue.
const QUEUED_AFTER: Duration = Duration::from_secs(10);
/// An executor that has not worked yet is more likely a mistake than an outage, and someone is at the keyboard.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// All that it takes to start one.
#[derive(Clone)]
pub struct RunnerStarter {
    pub settings: ExecutorSettings,
    /// The caller's, whole.
    pub env: Env,
    pub dir: PathBuf,
    /// It names the runners' folder, and labels their pods.
    pub project: String,
}

/// A start that is under way.
#[derive(Default)]
pub struct Start {
    pub cancel: Cancel,
    /// What it waits for.
    pub obstacle: Mutex<Option<Obstacle>>,
}

#[derive(Clone)]
pub struct Obstacle {
    pub what: String,
    /// The end of another runner may make room.
    pub is_crowded: bool,
}

impl Start {
    pub fn is_crowded(&self) -> bool {
        self.obstacle.lock().as_ref().is_some_and(|obstacle| obstacle.is_crowded)
    }

    fn waits_for(&self, what: String, is_crowded: bool) {
        *self.obstacle.lock() = Some(Obstacle { what, is_crowded });
    }
}

impl RunnerStarter {
    pub fn cluster(&self) -> Option<Cluster> {
        let Launcher::Kubernetes(settings) = &self.settings.launcher else { return None };
        Some(Cluster { settings: settings.clone(), env: self.env.clone(), project: self.project.clone() })
    }

    /// It differs between starters that may lead to different machines.
    pub fn destination(&self) -> String {
        format!("{:?}", (&self.settings.launcher, CHOOSING_THE_MACHINE.map(|name| self.env.get(name))))
    }

    /// With `is_patient`, it sits out an outage of up to `executor.start_secs`.
    pub fn start(&self, purpose: Purpose, start: &Start, is_patient: bool) -> Result<Runner> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(250));
        let patience = if is_patient { self.settings.start_time } else { FIRST_PATIENCE };
        loop {
            let why = match self.try_start(purpose, start, began + self.settings.start_time) {
                Err(JobError::Lost(why)) => why,
                other => return other,
            };
            if began.elapsed() + pause > patience {
                let hint = match self.settings.launcher {
                    Launcher::Kubernetes(_) => {
                        "check the kubeconfig, the pod template, and the rights that docs/kubernetes/rbac.yaml lists"
                    }
                    Launcher::Command { .. } => {
                        "check executor.command; the far side needs git, and a devragd of this version, on its PATH"
                    }
                };
                return Err(JobError::Unusable(
                    ErrorKind::ExecutorError.because(format!("no runner has started: {why}")).hint(hint),
                ));
            }
            start.waits_for(why, false);
            let until = Instant::now() + pause;
            while Instant::now() < until && !start.cancel.is_cancelled() {
                thread::sleep(TICK);
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn try_start(&self, purpose: Purpose, start: &Start, deadline: Instant) -> Result<Runner> {
        if start.cancel.is_cancelled() {
            return Err(JobError::Cancelled);
        }
        let words = format!("devragd runner --silence-secs={}", self.settings.silence.as_secs());
        let (program, pod) = match (&self.settings.launcher, self.cluster()) {
            (Launcher::Command { prefix, env: names }, _) => {
                let mut env = self.env.clone();
                env.0.retain(|name, _| names.contains(name) || FOR_THE_COMMAND.split_whitespace().any(|it| it == name));
                (Program::shell(&format!("{} {words}", prefix.trim()), &self.dir, env), None)
            }
            (_, cluster) => {
                let pod = Pod::create(cluster.expect("it is Kubernetes"), purpose)?;
                pod.await_running(deadline, &start.cancel, &|what, is_crowded| start.waits_for(what, is_crowded))?;
                (pod.exec(&words), Some(pod))
            }
        };
        let (stderr, stderr_writer) = StderrTail::open()?;
        let (process, input, output) = program.attach(stderr_writer)?;
        let mut transport = Transport { process, stderr, pod };
        let output = await_greeting(output, &mut transport, start, deadline)?;

        let mut runner = Runner::new(Channel::new(output, input, self.settings.silence), transport);
        runner.begin(&Order::Begin { project: self.project.clone(), purpose }, Duration::ZERO)?;
        runner.description = runner.finish(&start.cancel, |reply| match reply {
            Reply::Ready { git, can_confine } => {
                let confinement = if can_confine { "" } else { ", and no Landlock, so tests run unconfined" };
                Some(format!("devrag {}, Git {}{confinement}", version(), Excerpt::of(git.as_bytes())))
            }
            _ => None,
        })?;
        Ok(runner)
    }
}

fn await_greeting(
    output: ChildStdout,
    transport: &mut Transport,
    start: &Start,
    deadline: Instant,
) -> Result<BufReader<ChildStdout>> {
    let ((sender, greeted), began) = (mpsc::channel(), Instant::now());
    thread::spawn(move || {
        let mut output = BufReader::with_capacity(64 << 10, output);
        let mut lines = output.by_ref().take(BANNER_BYTES).split(b'\n').map_while(std::io::Result::ok);
        let theirs =
            lines.find_map(|line| Some(String::from_utf8_lossy(&line).split_once(GREETING)?.1.trim().to_owned()));
        _ = sender.send((theirs, output));
    });
    loop {
        let why = match greeted.recv_timeout(TICK) {
            Ok((Some(theirs), output)) if theirs == version() => return Ok(output),
            Ok((Some(theirs), _)) => return Err(mismatch(&theirs)),
            Ok((None, _)) | Err(RecvTimeoutError::Disconnected) => "its command has ended without a greeting",
            Err(_) if start.cancel.is_cancelled() => return Err(JobError::Cancelled),
            Err(_) if Instant::now() > deadline => "its command has not greeted within executor.start_secs",
            Err(_) => {
                if began.elapsed() > QUEUED_AFTER {
                    start.waits_for(format!("its command has not answered yet. {}", transport.stderr.text()), true);
                }
                continue;
            }
        };
        transport.process.await_exit(Duration::from_millis(500));
        let words = transport.stderr.text();
        return Err(JobError::Lost(format!("{why}:\n{words}").trim_end_matches([':', '\n']).to_owned()));
    }
}

fn mismatch(theirs: &str) -> JobError {
    let message = format!("this devragd is {}, and the executor's is {}", version(), Excerpt::of(theirs.as_bytes()));
    JobError::Unusable(ErrorKind::ExecutorError.because(message).hint("install the same version on both sides"))
}
