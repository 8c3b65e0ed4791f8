//! A runner in a pod, through the user's own `kubectl`, which knows their kubeconfig and its plugins.
//!
//! The pod's own process only holds it open. The runner is started in it with `kubectl exec`, so that nothing that the
//! two sides say is in the pod's spec or its log.

mod manifest;
pub(crate) mod status;

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use devrag_jobs::{JobError, Result};
use devrag_process::{Cancel, Excerpt, Program, find_program};
use devrag_proto::{Env, ErrorKind};
use serde_json::Value;

pub use self::manifest::POD_LOCK_VARIABLE;
use self::manifest::{DAEMON_LABEL, RUNNER_LABEL, STORE_LABEL};
use self::status::Standing;
use crate::protocol::Purpose;
use crate::settings::Kubernetes;

const CALL_TIME: Duration = Duration::from_secs(60);
/// For calls whose failure changes nothing.
const BRIEF_TIME: Duration = Duration::from_secs(10);
const FIRST_POLL: Duration = Duration::from_millis(300);
const LONGEST_POLL: Duration = Duration::from_secs(3);
/// A pod's status lags behind its processes.
const FATE_TIME: Duration = Duration::from_secs(5);

/// Tells this daemon's Jobs from those of one that has died.
static DAEMON: LazyLock<String> = LazyLock::new(random_name);

fn random_name() -> String {
    format!("{:010x}", getrandom::u64().expect("the system has random numbers") >> 24)
}

pub struct Cluster {
    pub settings: Kubernetes,
    pub env: Env,
    pub project: String,
}

/// Dropping it deletes its Job.
pub struct Pod {
    cluster: Cluster,
    job: String,
    container: String,
    /// Once it runs.
    name: std::sync::OnceLock<String>,
}

impl Cluster {
    fn kubectl<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Program {
        let namespace = self.settings.namespace.iter().map(|name| format!("--namespace={name}"));
        let words = ["kubectl".to_owned()].into_iter().chain(namespace).chain(args.into_iter().map(str::to_owned));
        Program::new(
            words,
            self.env.dir("HOME").filter(|home| home.is_dir()).unwrap_or_else(|| "/".into()),
            self.env.clone(),
        )
    }

    fn call(&self, args: &[&str], input: Vec<u8>, time: Duration) -> Result<Vec<u8>> {
        if find_program(&self.env, "kubectl").is_none() {
            return Err(unusable("kubectl is not on the PATH".to_owned()));
        }
        let failed = |why: String| JobError::Lost(format!("`kubectl {}` failed: {why}", args[0]));
        let program = Program { input, ..self.kubectl(args.iter().copied()) };
        match program.output(time, &Cancel::default(), None).map_err(|error| failed(error.to_string()))? {
            output if output.code == Some(0) => Ok(output.stdout),
            output => Err(failed(Excerpt::of(&output.stderr).to_string())),
        }
    }

    fn delete(&self, selector: &str) -> Result<()> {
        self.call(&["delete", "jobs", "--wait=false", "--selector", selector], Vec::new(), BRIEF_TIME).map(drop)
    }

    pub fn delete_leftovers(&self) -> Result<()> {
        self.delete(&format!("{STORE_LABEL}={},{DAEMON_LABEL}!={}", self.project, *DAEMON))
    }
}

impl Pod {
    pub fn create(cluster: Cluster, purpose: Purpose) -> Result<Self> {
        let job = format!("devrag-{purpose:?}-{}", random_name()).to_lowercase();
        let labels = [(STORE_LABEL, &*cluster.project), (DAEMON_LABEL, &**DAEMON), (RUNNER_LABEL, &*job)];
        let (manifest, container) = manifest::job(&cluster.settings, &job, &labels).map_err(unusable)?;
        // First, so that a Job whose reply is lost is deleted too.
        let pod = Self { cluster, job, container, name: Default::default() };
        pod.cluster.call(&["create", "--filename=-"], manifest.to_string().into(), CALL_TIME)?;
        Ok(pod)
    }

    fn standing(&self, time: Duration) -> Result<Standing> {
        let selector = format!("{RUNNER_LABEL}={}", self.job);
        let pods = self.cluster.call(&["get", "pods", "--output=json", "--selector", &selector], Vec::new(), time)?;
        Ok(status::standing(&first_pod(&pods)?, &self.container))
    }

    /// `waiting` is told what it waits for, and whether that is room.
    pub fn await_running(&self, deadline: Instant, cancel: &Cancel, waiting: &dyn Fn(String, bool)) -> Result<()> {
        let (began, mut pause) = (Instant::now(), FIRST_POLL);
        loop {
            thread::sleep(pause);
            let (what, is_crowded) = match self.standing(CALL_TIME)? {
                Standing::Running(name) => return Ok(_ = self.name.set(name)),
                Standing::Absent => {
                    let what = "its Job has no pod; a quota, or the namespace's policy, may forbid one";
                    (what.to_owned(), began.elapsed() > BRIEF_TIME)
                }
                Standing::Starting => ("its pod is starting".to_owned(), false),
                Standing::Unschedulable(why) => (format!("its pod is unschedulable: {why}"), true),
                Standing::Failed(why) | Standing::Gone(why) => return Err(JobError::Lost(format!("its pod {why}"))),
                Standing::OutOfMemory => {
                    return Err(JobError::Lost("its pod ran out of memory as it started".to_owned()));
                }
            };
            if cancel.is_cancelled() {
                return Err(JobError::Cancelled);
            }
            if Instant::now() > deadline {
                return Err(unusable(format!("no runner has started within executor.start_secs: {what}")));
            }
            if is_crowded || began.elapsed() > BRIEF_TIME {
                waiting(what, is_crowded);
            }
            pause = LONGEST_POLL.min(pause * 5 / 4);
        }
    }

    pub fn exec(&self, words: &str) -> Program {
        let name = self.name.get().map_or("", String::as_str);
        self.cluster.kubectl(
            ["exec", "--stdin", name, "--container", &self.container, "--"].into_iter().chain(words.split(' ')),
        )
    }

    /// Why its runner has gone, if the cluster says.
    pub fn fate(&self) -> Option<JobError> {
        let (name, deadline) = (self.name.get()?, Instant::now() + FATE_TIME);
        loop {
            match self.standing(FATE_TIME).ok()? {
                Standing::OutOfMemory => return Some(JobError::OutOfMemory(format!("the pod {name}"))),
                Standing::Absent => return Some(JobError::Lost(format!("the pod {name} was deleted"))),
                Standing::Gone(why) | Standing::Failed(why) => {
                    return Some(JobError::Lost(format!("the pod {name} {why}")));
                }
                _ if Instant::now() > deadline => return None,
                _ => thread::sleep(FIRST_POLL),
            }
        }
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        if let Err(error) = self.cluster.delete(&format!("{RUNNER_LABEL}={}", self.job)) {
            tracing::info!(%error, job = self.job, "the Job is left to end by itself");
        }
    }
}

/// Null if the list is empty.
fn first_pod(printed: &[u8]) -> Result<Value> {
    let list: Value = serde_json::from_slice(printed).unwrap_or_default();
    if !list["items"].is_array() {
        return Err(JobError::Lost(format!("`kubectl get` printed no list of pods: {}", Excerpt::of(printed))));
    }
    Ok(list["items"][0].clone())
}

fn unusable(why: String) -> JobError {
    JobError::Unusable(ErrorKind::ExecutorError.because(why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_empty_list_means_that_there_is_no_pod() {
        assert!(first_pod(br#"{"items":[]}"#).unwrap().is_null());
        for printed in ["", "{}", "Please log in", r#"{"items":[{"#] {
            assert!(first_pod(printed.as_bytes()).is_err(), "{printed}");
        }
    }
}
