//! Every setting, declared once. Parsing, listing and the reference all follow from this.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

use devrag_engine::{DEFAULT_LESSON_DAYS, ReviewBy};
use devrag_forge::ForgeKind;
use devrag_gates::Format;
use devrag_proto::BranchName;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::values::{DeliverBy, List, Names, Prefix, Strategy, Text, Typed};

#[derive(Clone)]
pub struct Key {
    /// In `KEYS`, `NAME` stands for any word.
    pub name: Cow<'static, str>,
    /// What a value must be, in words.
    pub expects: &'static str,
    pub doc: &'static str,
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])* $name:literal $field:ident: $type:ty = $default:expr;)*) => {
        #[derive(Clone, Debug)]
        pub struct Config {
            $(pub $field: $type,)*
            pub checks: BTreeMap<String, Check>,
        }

        pub const KEYS: &[Key] = &[
            $(key::<$type>($name, concat!($($doc),*)),)*
            key::<Text>("check.NAME.command", "A further command that must pass, such as a linter."),
            key::<Format>("check.NAME.format", "How it reports; by default with its exit code."),
            key::<List>("check.NAME.paths", "Globs of the files whose change calls for it; by default any."),
        ];

        impl Default for Config {
            fn default() -> Self {
                Self { $($field: $default,)* checks: BTreeMap::new() }
            }
        }

        impl Config {
            /// Whether the value has the key's type.
            pub(crate) fn assign(&mut self, key: &Key, value: &Value) -> bool {
                match &*key.name {
                    $($name => put(&mut self.$field, value),)*
                    name => self.assign_check(name, value),
                }
            }

            pub fn values(&self) -> BTreeMap<String, Value> {
                [$(($name.to_owned(), json!(self.$field)),)*].into_iter().chain(self.check_values()).collect()
            }
        }
    };
}

#[derive(Clone, Debug, Default)]
pub struct Check {
    pub command: Option<Text>,
    pub format: Format,
    pub paths: Option<List>,
}

impl Config {
    fn assign_check(&mut self, key: &str, value: &Value) -> bool {
        let Some((name, field)) = key.strip_prefix("check.").and_then(|rest| rest.split_once('.')) else {
            return false;
        };
        let check = self.checks.entry(name.to_owned()).or_default();
        match field {
            "command" => put(&mut check.command, value),
            "format" => put(&mut check.format, value),
            _ => put(&mut check.paths, value),
        }
    }

    fn check_values(&self) -> impl Iterator<Item = (String, Value)> {
        self.checks.iter().flat_map(|(name, Check { command, format, paths })| {
            let fields = [("command", json!(command)), ("format", json!(format)), ("paths", json!(paths))];
            fields.map(|(field, value)| (format!("check.{name}.{field}"), value))
        })
    }
}

fn put<T: DeserializeOwned>(field: &mut T, value: &Value) -> bool {
    T::deserialize(value).map(|value| *field = value).is_ok()
}

const fn key<T: Typed>(name: &'static str, doc: &'static str) -> Key {
    Key { name: Cow::Borrowed(name), expects: T::EXPECTS, doc }
}

const fn count(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).expect("a default count is not zero")
}

settings! {
    /// The branch that tasks start from and are merged into. `init` detects it.
    "repo.base_branch" base_branch: Option<BranchName> = None;
    /// The remote for `repo push`, `merge.push` and pull requests.
    "repo.remote" remote: Text = "origin".into();
    /// The longest time between two looks of a run at the remote and the forge.
    "repo.poll_secs" poll_secs: NonZeroU32 = count(30);
    /// What the names of task branches start with. Only such branches are deleted after their merge.
    "branch.prefix" branch_prefix: Prefix = Prefix::default();
    /// The longest slug, in characters.
    "slug.max_length" slug_max_length: NonZeroU32 = count(50);
    /// How long a worker's lease lasts.
    "claim.ttl_secs" claim_ttl_secs: NonZeroU32 = count(3600);
    /// How long one Git command may take, hooks and signer included.
    "git.timeout_secs" git_timeout_secs: NonZeroU32 = count(300);

    /// Whether a branch that a person made lands with its commits, or as one. An agent's work is always one commit.
    "merge.strategy" merge_strategy: Strategy = Strategy::Merge;
    /// That commit's message. `{id}`, `{title}` and `{branch}` are filled in, and for Conventional Commits `{type}` and `{subject}`. A `Devrag-Task` trailer is added.
    "merge.message" merge_message: Text = "{title} ({id})".into();
    /// How many tasks in the merge queue may share a run of the tests. Above 1, some commits land untested.
    "merge.batch_size" batch_size: NonZeroU32 = count(1);
    /// Follow the remote's branch: tasks start from it, and land by a push.
    "merge.push" merge_push: bool = false;
    /// Let a worker try to resolve a task's first conflict without asking a human.
    "merge.resolve_conflicts" resolve_conflicts: bool = false;

    /// How approved work reaches the base. Pull requests follow the remote's branch too.
    "deliver.by" deliver_by: DeliverBy = DeliverBy::Merge;
    /// Which API the forge has; `gitea` for Forgejo. Only github.com needs none.
    "forge.kind" forge_kind: Option<ForgeKind> = None;
    /// The address of its web pages; by default it follows from the remote's URL.
    "forge.url" forge_url: Option<Text> = None;
    /// `owner/name`; by default it follows from the remote's URL.
    "forge.repo" forge_repo: Option<Text> = None;
    /// Open issues with this label become tasks.
    "forge.label" forge_label: Option<Text> = None;
    /// Merge a pull request once the forge's own rules allow it.
    "forge.merge" forge_merge: bool = false;

    /// The agent that does the work: `claude`, `codex`, `gemini`, or a shell command. `init` says which are installed.
    "agent.worker" worker: Option<Text> = None;
    /// The agent that reviews it; by default the worker's.
    "agent.manager" manager: Option<Text> = None;
    /// The agent that plans, researches, specifies and synthesizes; by default the manager's. Its edits are discarded.
    "agent.planner" planner: Option<Text> = None;
    /// The model for a worker preset. A shell command gets it as `$DEVRAG_MODEL`.
    "agent.worker_model" worker_model: Option<Text> = None;
    /// Likewise for the manager; by default the worker's, where the agent is too.
    "agent.manager_model" manager_model: Option<Text> = None;
    /// Likewise for the planner; by default the manager's, where the agent is too.
    "agent.planner_model" planner_model: Option<Text> = None;
    /// Shell words that are added to the worker's command line.
    "agent.worker_args" worker_args: Option<Text> = None;
    /// Likewise for the manager.
    "agent.manager_args" manager_args: Option<Text> = None;
    /// A command line in place of the worker preset's own, which `doctor` shows.
    "agent.worker_command" worker_command: Option<Text> = None;
    /// Likewise for the manager.
    "agent.manager_command" manager_command: Option<Text> = None;
    /// Who approves work that passed the gates in a run.
    "review.by" review_by: ReviewBy = ReviewBy::Agent;
    /// Before the review, have the manager's agent write more tests without seeing the work. Each that fails is a flag.
    "review.challenge" review_challenge: bool = false;

    /// The shell command that runs the tests. `init` detects it. Without one, only a human can approve.
    "test.command" test_command: Option<Text> = None;
    /// How that command reports its tests.
    "test.format" test_format: Format = Format::ExitCode;
    /// Globs of the JUnit files that it writes into the checkout, for a runner that cannot write `$DEVRAG_JUNIT`.
    "test.reports" test_reports: Option<List> = None;
    /// A quick part of the tests, for submits. Only the merge queue then runs `test.command`.
    "test.quick_command" quick_command: Option<Text> = None;
    /// How that command reports its tests.
    "test.quick_format" quick_format: Format = Format::ExitCode;
    /// Globs of the tests that may fail if they also fail on the base.
    "test.known_failures" known_failures: Option<List> = None;
    /// How long one test run, or one worktree set-up, may take.
    "test.timeout_secs" test_timeout_secs: NonZeroU32 = count(1800);
    /// How long the experiments on one change may take in all.
    "test.experiment_secs" experiment_secs: NonZeroU32 = count(300);
    /// How many test runs may go at once.
    "test.concurrency" test_concurrency: NonZeroU32 = count(4);
    /// Let tests and set-up write only to their checkout, temporary folders and the tools' caches.
    "test.confine" test_confine: bool = true;
    /// Further files and folders that they may write to.
    "test.writable" test_writable: Option<List> = None;
    /// A folder of tests that are laid over the checkout only for verification.
    "test.held_out" held_out: Option<Text> = None;

    /// The failed attempts after which a task is blocked.
    "run.max_attempts" max_attempts: NonZeroU32 = count(3);
    /// How long one agent may run.
    "run.timeout_secs" timeout_secs: NonZeroU32 = count(3600);
    /// How long an agent may be both silent and idle.
    "run.stall_secs" stall_secs: NonZeroU32 = count(900);
    /// How long the lessons of a task that has landed are kept.
    "memory.keep_days" keep_days: NonZeroU32 = count(DEFAULT_LESSON_DAYS);
    /// A shell command that gets the event on stdin when a run needs a human or ends.
    "notify.command" notify_command: Option<Text> = None;

    /// A shell command that makes a new worktree ready. It runs again when a file that it read changes. `init` detects it.
    "worktree.setup" worktree_setup: Option<Text> = None;
    /// The ignored folders that stay in a worktree between tasks, beside what set-up made.
    "worktree.keep" worktree_keep: List = "target,node_modules,.venv,.gradle,.cache".into();
    /// The names of folders beside the repository that the project refers to, as in `../lib`. `init` detects them.
    "worktree.siblings" worktree_siblings: Option<Names> = None;
    /// The folder for private checkouts; by default the state folder. `init` sets it for JavaScript, where tools mind a dot-folder in their path.
    "worktree.dir" worktree_dir: Option<Text> = None;
}
