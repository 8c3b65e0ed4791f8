//! One call's context: who is calling, from which repository, and with which idempotency key.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use devrag_engine::{Actor, Authority, Command, Decision, decide};
use devrag_git::Git;
use devrag_process::Badge;
use devrag_proto::{Caller, Env, ErrorKind, Method, Result, Role, limits};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::daemon::Daemon;
use crate::config::{Config, seconds};
use crate::project::Project;
use crate::store::Answer;
use crate::workflow::{Site, agent_committer};

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    /// Set for a process that devrag started.
    pub badge: Option<Badge>,
    pub gone: CancellationToken,
}

impl Peer {
    pub fn new(badge: Option<Badge>) -> Self {
        Self { badge, gone: CancellationToken::new() }
    }

    pub fn role(&self, declared: Option<Role>) -> Role {
        self.badge.as_ref().map_or(declared.unwrap_or(Role::Human), |badge| badge.role)
    }
}

pub struct Call<'a> {
    pub daemon: &'a Arc<Daemon>,
    pub project: Arc<Project>,
    /// In the caller's own directory.
    pub git: Git,
    pub env: Env,
    pub caller: Caller,
    pub role: Role,
    pub badge: Option<Badge>,
    /// The idempotency key, and a digest of the request.
    key: Option<(String, String)>,
    answered: AtomicBool,
}

impl<'a> Call<'a> {
    /// With `create`, makes the repository's store if there is none.
    pub fn open(daemon: &'a Arc<Daemon>, peer: &Peer, mut caller: Caller, create: bool) -> Result<Self> {
        if !caller.cwd.is_absolute() {
            return Err(ErrorKind::UsageError.because("`caller.cwd` must be an absolute path in the repository"));
        }
        for (what, text) in [("an actor's name", &caller.actor), ("an idempotency key", &caller.key)] {
            match text {
                Some(text) if text.len() > limits::LINE_BYTES => {
                    return Err(ErrorKind::LimitError.because(format!("{what} may have {} bytes", limits::LINE_BYTES)));
                }
                Some(text) if text.trim().is_empty() || text.contains(char::is_control) => {
                    return Err(ErrorKind::UsageError.because(format!("{what} is one line that is not blank")));
                }
                _ => {}
            }
        }
        let location = daemon.locator.discover(&caller.cwd)?;
        daemon.used.notify_one();
        let project = daemon.projects.get(&location.common_dir, create)?;
        // An agent's own environment could name another config file, or put another test runner on the PATH.
        let env = peer.badge.as_ref().and_then(|_| daemon.runs.env(&project));
        let env = env.unwrap_or_else(|| environment(daemon, caller.env.take()));
        let (role, badge) = (peer.role(caller.role), peer.badge.clone());
        let task = peer.badge.as_ref().and_then(|badge| badge.task.as_ref());
        let env = task
            .filter(|_| role == Role::Worker)
            .into_iter()
            .fold(env, |env, (_, id)| env.with("GIT_COMMITTER_NAME", agent_committer(*id)));
        let git = Git::new(location, caller.cwd.clone(), &env, Arc::clone(&project.git));
        let git = peer.badge.iter().cloned().fold(git, Git::with_badge);
        Ok(Self { daemon, project, git, env, caller, role, badge, key: None, answered: AtomicBool::new(false) })
    }

    /// Runs `handler`, unless the caller's key has an answer already.
    pub fn once<M: Method>(mut self, params: M, handler: fn(&Self, M) -> Result<M::Reply>) -> Result<M::Reply> {
        let Some(key) = self.caller.key.clone().filter(|_| !M::READS) else { return handler(&self, params) };
        let request = serde_json::json!([M::NAME, params, self.actor()?.name, self.role]);
        let request = format!("{:x}", Sha256::digest(request.to_string()));
        let project = Arc::clone(&self.project);
        let _held = project.keys.hold(&key);
        match project.read(|store| store.answer(&key))? {
            Some(first) if first.request == request => {
                serde_json::from_str(&first.reply).map_err(|error| ErrorKind::StoreError.because(error.to_string()))
            }
            Some(_) => Err(ErrorKind::KeyReuseError
                .because(format!("the key {key:?} was first used with another request"))
                .hint("use a new key for each new request")),
            None => {
                self.key = Some((key.clone(), request));
                let reply = handler(&self, params)?;
                if !self.answered.load(Ordering::Relaxed) {
                    let answer = answer(self.key.take(), &reply);
                    project
                        .writer
                        .submit(|state, _| Ok((Decision { events: Vec::new(), state: state.clone() }, answer)))?;
                }
                Ok(reply)
            }
        }
    }

    /// The call's last write. Its events and the answer for its key are stored together, so a crash cannot part them.
    pub fn conclude<R: Serialize + 'static>(
        &self,
        command: Command,
        reply: impl Fn(&Decision) -> Result<R> + Clone + Send + 'static,
    ) -> Result<R> {
        let (actor, key, stored) = (self.actor()?, self.key.clone(), reply.clone());
        let decision = self.project.writer.submit(move |state, now| {
            let decision = decide(state, &actor, command, now)?;
            let answer = if key.is_some() { answer(key, &stored(&decision)?) } else { None };
            Ok((decision, answer))
        })?;
        self.answered.store(true, Ordering::Relaxed);
        reply(&decision)
    }

    pub fn actor(&self) -> Result<Actor> {
        if let Some(Badge { actor, role, task }) = &self.badge {
            let task = task.as_ref().filter(|(dir, _)| *dir == self.project.dir).map(|(_, id)| *id);
            return Ok(Actor { name: actor.clone(), authority: Authority::Spawned { role: *role, task } });
        }
        let name = match &self.caller.actor {
            Some(name) => Some(name.trim().to_owned()),
            None => self.project.user_name(&self.git, &self.env)?,
        };
        let login = || self.env.get("USER").or(self.env.get("LOGNAME")).map(str::to_owned);
        let account = || nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()?.map(|user| user.name);
        Ok(Actor::new(name.or_else(login).or_else(account).unwrap_or_else(|| "unknown".into()), self.role))
    }

    pub fn config(&self) -> Result<Config> {
        self.project.config(&self.env)
    }

    pub fn site(&self) -> Result<Site> {
        Site::new(Arc::clone(&self.project), &self.git, self.env.clone(), self.daemon.cancel_calls.clone())
    }

    /// The caller's own worktree, under the configured time limit.
    pub fn repo(&self, site: &Site) -> Git {
        self.git.clone().with_timeout(seconds(site.config.git_timeout_secs))
    }
}

/// The caller's own; one that is absent or partial is laid over the basics.
pub fn environment(daemon: &Daemon, given: Option<Env>) -> Env {
    match given {
        Some(env) if env.get("PATH").is_some() && env.get("HOME").is_some() => env,
        given => Env(daemon.basic_env.0.clone().into_iter().chain(given.unwrap_or_default().0).collect()),
    }
}

fn answer(key: Option<(String, String)>, reply: &impl Serialize) -> Option<Answer> {
    key.map(|(key, request)| Answer { key, request, reply: serde_json::json!(reply).to_string() })
}
