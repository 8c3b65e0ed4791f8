//! From the config files to what the runtime is told.

use std::path::{Path, PathBuf};

use devrag_executor::{ExecutorSettings, Kubernetes, Launcher};
use devrag_gates::Suite;
use devrag_proto::{Age, Env, Phase};
use devrag_runtime::settings::{CheckSettings, ForgeSettings, MergeSettings, RunSettings, Settings, TestSettings};

use super::error::Result;
use super::file::ConfigFile;
use super::schema::{Check, Config};
use super::values::{DeliverBy, ExecutorKind, Runs, Strategy, items, seconds, text, variables};

pub const FILE: &str = "config.toml";

pub fn user_file(env: &Env) -> Option<PathBuf> {
    Some(env.xdg_dir("XDG_CONFIG_HOME", ".config")?.join("devrag").join(FILE))
}

/// `dir` is devrag's folder in the repository.
pub fn load_settings(dir: &Path, env: &Env) -> devrag_proto::Result<Settings> {
    Ok(Config::load(dir, env)?.settings(env))
}

impl Config {
    pub fn load(dir: &Path, env: &Env) -> Result<Self> {
        let mut config = Self::default();
        for path in user_file(env).into_iter().chain([dir.join(FILE)]) {
            for (key, value) in ConfigFile::read(path)?.settings()? {
                config.assign(&key, &value);
            }
        }
        Ok(config)
    }

    pub(crate) fn settings(&self, env: &Env) -> Settings {
        Settings {
            base: self.base_branch.clone(),
            remote: self.remote.to_string(),
            branch_prefix: self.branch_prefix.0.clone(),
            slug_max_length: self.slug_max_length.get() as usize,
            git_timeout: seconds(self.git_timeout_secs),
            merge: MergeSettings {
                squashes: self.merge_strategy == Strategy::Squash,
                message: self.merge_message.to_string(),
                pushes: self.merge_push,
                resolves_conflicts: self.resolve_conflicts,
                batch_size: self.batch_size.get() as usize,
            },
            forge: self.forge(),
            names_a_forge: self.forge().is_some() || self.forge_kind.is_some(),
            poll: seconds(self.poll_secs),
            run: RunSettings {
                worker: self.worker(),
                fallback: self.fallback(),
                manager: self.manager(Phase::Review),
                challenger: self.manager(Phase::Challenge).filter(|_| self.review_challenge),
                planner: self.planner(),
                lesson_lifetime: seconds(self.keep_days) * 24 * 3600,
                review_by: self.review_by,
                max_attempts: self.max_attempts.get(),
                timeout: seconds(self.timeout_secs),
                stall: seconds(self.stall_secs),
                notify_command: text(&self.notify_command),
            },
            tests: self.test_settings(),
            executor: self.executor(),
            keep_for: Age { secs: u64::from(self.gc_keep_days.get()) * 24 * 3600 },
            log_bytes: u64::from(self.gc_log_mib.get()) << 20,
            checkouts_dir: text(&self.worktree_dir),
            user_file: user_file(env),
        }
    }

    fn executor(&self) -> Option<ExecutorSettings> {
        let launcher = match self.executor_kind {
            ExecutorKind::Local => return None,
            ExecutorKind::Command => Launcher::Command {
                prefix: text(&self.executor_command).unwrap_or_default(),
                env: variables(&self.executor_command_env),
            },
            ExecutorKind::Kubernetes => Launcher::Kubernetes(Kubernetes {
                image: text(&self.executor_image),
                namespace: text(&self.executor_namespace),
                pod_template: text(&self.pod_template).map(PathBuf::from),
            }),
        };
        Some(ExecutorSettings {
            launcher,
            runs_agents: self.executor_runs != Runs::Tests,
            runs_tests: self.executor_runs != Runs::Agents,
            sets_up_here: self.executor_setup_here || self.executor_runs != Runs::All,
            env: variables(&self.executor_env),
            silence: seconds(self.silence_secs),
            save_interval: seconds(self.save_secs),
            start_time: seconds(self.start_secs),
            idle_time: seconds(self.idle_secs),
            writable: self.test_confine.then(|| items(&self.test_writable)),
        })
    }

    fn forge(&self) -> Option<ForgeSettings> {
        let opens_requests = self.deliver_by == DeliverBy::PullRequest;
        (opens_requests || self.forge_label.is_some()).then(|| ForgeSettings {
            kind: self.forge_kind,
            url: text(&self.forge_url),
            repo: text(&self.forge_repo),
            label: text(&self.forge_label),
            opens_requests,
            merges: self.forge_merge,
        })
    }

    fn test_settings(&self) -> TestSettings {
        let check = |(name, check): (&String, &Check)| CheckSettings {
            name: name.clone(),
            command: text(&check.command),
            format: check.format,
            paths: items(&check.paths),
        };
        let suite = |command: &str, format| Suite { reports: items(&self.test_reports), ..Suite::new(command, format) };
        TestSettings {
            suite: self.test_command.as_deref().map(|command| suite(command, self.test_format)),
            quick_suite: self.quick_command.as_deref().map(|command| suite(command, self.quick_format)),
            checks: self.checks.iter().map(check).collect(),
            known_failures: items(&self.known_failures),
            timeout: seconds(self.test_timeout_secs),
            experiment_time: seconds(self.experiment_secs),
            concurrency: self.test_concurrency.get() as usize,
            writable: self.test_confine.then(|| items(&self.test_writable)),
            held_out: text(&self.held_out),
            setup: text(&self.worktree_setup),
            siblings: self.worktree_siblings.as_ref().map(|names| names.0.items()).unwrap_or_default(),
            keep: self.worktree_keep.items(),
        }
    }
}
