//! One call's context: who is calling, from which repository, and with which idempotency key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use devrag_engine::{Actor, Authority, Command, Decision, decide};
use devrag_git::{Checkout, GitError, Location, Repo};
use devrag_process::ProcessIdentity;
use devrag_proto::{Caller, CommitId, Env, ErrorKind, Phase, Result, Role, TaskId, limits};
use devrag_runtime::RepoContext;
use devrag_runtime::steps::{salvage, upgrade};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::daemon::Daemon;
use crate::config::Config;
use crate::project::{Project, mask_error};
use crate::store::Answer;

type Handler = Box<dyn FnOnce(&Call) -> Result<Box<RawValue>>>;
type ReplyOf = Box<dyn FnOnce(&Decision) -> Result<Box<RawValue>> + Send>;

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    /// Set for a process that devrag started.
    pub identity: Option<ProcessIdentity>,
    pub gone: CancellationToken,
}

impl Peer {
    pub fn new(identity: Option<ProcessIdentity>) -> Self {
        Self { identity, gone: CancellationToken::new() }
    }

    pub fn role(&self, declared: Option<Role>) -> Role {
        self.identity.as_ref().map_or(declared.unwrap_or(Role::Human), |identity| identity.role)
    }
}

pub struct Call<'a> {
    pub daemon: &'a Arc<Daemon>,
    pub project: Arc<Project>,
    /// In the caller's own directory; or, from a private checkout, in the repository that it was made from.
    pub git: Repo,
    /// The private checkout that the caller is in.
    checkout: Option<PathBuf>,
    pub env: Env,
    pub caller: Caller,
    pub role: Role,
    pub identity: Option<ProcessIdentity>,
    /// The idempotency key, and a digest of the request.
    key: Option<(String, String)>,
}

impl<'a> Call<'a> {
    pub fn ensure_may_see_work(&self) -> Result<()> {
        let state = self.project.state();
        let attempt = self.own_task().and_then(|id| state.get(id).ok()?.attempt());
        if attempt.is_some_and(|attempt| attempt.phase == Phase::Challenge) {
            return Err(ErrorKind::RoleError.because("a challenger writes its tests without seeing the work"));
        }
        Ok(())
    }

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
        let (location, checkout) = locate(daemon, &caller)?;
        if peer.identity.is_none() {
            devrag_git::ensure_trusted(&location, || environment(daemon, caller.env.clone()))?;
        }
        daemon.used.notify_one();
        let project = daemon.projects.get(&location.common_dir, create)?;
        // An agent's own environment could name another config file, or put another test runner on the PATH.
        let env = peer.identity.as_ref().and_then(|_| project.driver.run_env());
        let env = env.unwrap_or_else(|| environment(daemon, caller.env.take()));
        let (role, identity) = (peer.role(caller.role), peer.identity.clone());
        let dir = if checkout.is_some() { location.root.clone() } else { caller.cwd.clone() };
        let git = devrag_git::open(location, dir, &env, Arc::clone(&project.repo.git));
        let git = identity.clone().map(|identity| git.with_process_identity(identity)).unwrap_or(git);
        Ok(Self { daemon, project, git, checkout, env, caller, role, identity, key: None })
    }

    /// Runs `handler`, unless the caller's key has an answer already. `write` is the method and params of a write.
    pub fn once(self, write: Option<(&str, Value)>, handler: Handler) -> Result<Box<RawValue>> {
        let secrets = self.project.repo.secrets.clone();
        if write.is_some() {
            secrets.learn_environment(&self.env);
        }
        let reply = match self.caller.key.clone().zip(write) {
            Some((key, (method, params))) => self.with_key(key, method, params, handler),
            None => handler(&self),
        };
        reply.map_err(|error| mask_error(&secrets, error))
    }

    fn with_key(mut self, key: String, method: &str, params: Value, handler: Handler) -> Result<Box<RawValue>> {
        let mut request = serde_json::json!([method, params, self.actor()?.name, self.role]);
        request.sort_all_objects();
        let request = format!("{:x}", Sha256::digest(request.to_string()));
        let project = Arc::clone(&self.project);
        let _held = project.keys.hold(key.clone());
        match project.log.read(|store| store.answer(&key))? {
            Some(first) if first.request == request => {
                RawValue::from_string(first.reply).map_err(|error| ErrorKind::StoreError.because(error.to_string()))
            }
            Some(_) => Err(ErrorKind::KeyReuseError
                .because(format!("the key {key:?} was first used with another request"))
                .hint("use a new key for each new request")),
            None => {
                self.key = Some((key.clone(), request.clone()));
                let reply = handler(&self)?;
                // The handler may have stored none, or have gone on after it.
                if project.log.read(|store| store.answer(&key))?.is_none_or(|stored| stored.reply != reply.get()) {
                    let answer = Answer { key, request, reply: reply.get().to_owned() };
                    project.log.submit(|state, _| Ok(Decision::empty(state)), |_| Ok(Some(answer)))?;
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
        let stored = reply.clone();
        reply(&self.store(command, Box::new(move |decision| encode(&stored(decision)?)))?)
    }

    fn store(&self, command: Command, reply: ReplyOf) -> Result<Decision> {
        let (actor, key) = (self.actor()?, self.key.clone());
        let answer = move |decision: &Decision| match key {
            Some((key, request)) => Ok(Some(Answer { key, request, reply: reply(decision)?.get().to_owned() })),
            None => Ok(None),
        };
        self.project.log.submit(move |state, now| Ok(decide(state, &actor, command, now)?), answer)
    }

    /// The task that devrag started the caller for, if that is in this repository.
    pub fn own_task(&self) -> Option<TaskId> {
        let (dir, id) = self.identity.as_ref()?.task.as_ref()?;
        (*dir == self.project.repo.dir).then_some(*id)
    }

    pub fn actor(&self) -> Result<Actor> {
        if let Some(ProcessIdentity { actor, role, .. }) = &self.identity {
            let task = self.own_task();
            return Ok(Actor { name: actor.clone(), authority: Authority::Spawned { role: *role, task } });
        }
        let name = match &self.caller.actor {
            Some(name) => Some(name.trim().to_owned()),
            None => self.git.setting("user.name")?.filter(|name| !name.trim().is_empty()),
        };
        let login = || self.env.get("USER").or(self.env.get("LOGNAME")).map(str::to_owned);
        let account = || nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()?.map(|user| user.name);
        Ok(Actor::new(name.or_else(login).or_else(account).unwrap_or_else(|| "unknown".into()), self.role))
    }

    pub fn config(&self) -> Result<Config> {
        self.project.config(&self.env)
    }

    pub fn context(&self) -> Result<RepoContext> {
        let (repo, cancel) = (Arc::clone(&self.project.repo), self.daemon.cancel_calls.clone());
        let mut context = RepoContext::new(repo, &self.git, self.env.clone(), cancel)?;
        upgrade::convert_linked_worktrees(&context)?;
        salvage::follow_checkouts_setting(&mut context)?;
        Ok(context)
    }

    /// The caller's own worktree or private checkout, under the configured time limit.
    pub fn repo(&self, context: &RepoContext) -> Result<Repo> {
        let git =
            self.git.with_timeout(context.settings.git_timeout).with_env(&context.settings.without_keys(&self.env));
        let Some(path) = &self.checkout else { return Ok(git) };
        // Git would run, unconfined, whatever the checkout's config names.
        if self.identity.as_ref().is_some_and(|identity| identity.task.is_none()) {
            return Err(ErrorKind::RoleError.because("tests and set-up cannot have devrag run Git for them"));
        }
        Ok(git.in_checkout(path, &self.caller.cwd)?)
    }

    /// The commit that `rev` names where the caller is. It is in the user's repository afterwards.
    pub fn resolve(&self, rev: &str) -> Result<CommitId> {
        match &self.checkout {
            Some(path) => Ok(self.git.private_checkout(path).import(rev)?),
            None => Ok(self.git.resolve(rev)?),
        }
    }
}

/// The caller's repository, and the private checkout of it that the caller is in, if any.
fn locate(daemon: &Daemon, Caller { cwd, env, .. }: &Caller) -> Result<(Location, Option<PathBuf>)> {
    let found = daemon.locator.discover(cwd);
    let with_origin = |path: &Path| Some((Checkout::origin_of(path)?, path.to_owned()));
    let checkout = match &found {
        Ok(location) => with_origin(&location.root),
        // Its agent may have removed its `.git`.
        Err(_) => cwd.ancestors().find_map(with_origin),
    };
    match (checkout, found) {
        (Some((origin, path)), _) => Ok((Location::first_worktree(&origin)?, Some(path))),
        (None, Err(error @ GitError::NotARepository { .. })) => {
            let git_dir = devrag_git::found_by_environment(cwd, environment(daemon, env.clone()));
            Err(git_dir.map_or(error, GitError::OnlyByEnvironment).into())
        }
        (None, found) => Ok((found?, None)),
    }
}

/// The caller's own; one that is absent or partial is laid over the basics.
pub fn environment(daemon: &Daemon, given: Option<Env>) -> Env {
    match given {
        Some(env) if env.get("PATH").is_some() && env.get("HOME").is_some() => env,
        given => Env(daemon.basic_env.0.clone().into_iter().chain(given.unwrap_or_default().0).collect()),
    }
}

pub fn encode(reply: &impl Serialize) -> Result<Box<RawValue>> {
    // A path may be no UTF-8.
    serde_json::value::to_raw_value(reply).map_err(|error| ErrorKind::FileError.because(error.to_string()))
}
