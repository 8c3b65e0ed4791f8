//! Every setting, declared once. Parsing, listing and the reference all follow from this.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

use devrag_engine::{DEFAULT_LESSON_DAYS, ReviewBy};
use devrag_forge::ForgeKind;
use devrag_gates::Format;
use devrag_proto::BranchName;
use devrag_proto::agent::Effort;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::values::{DeliverBy, Dollars, ExecutorKind, List, Names, Prefix, Runs, Strategy, Text, Typed, Variables};

#[derive(Clone)]
pub struct Key {
    /// In `KEYS`, `NAME` stands for any word.
    pub name: Cow<'static, str>,
    /// What a value must be, in words.
    pub expects: &'static str,
    pub doc: &'static str,
}

macro_rules! settings {
    (
        $($(#[doc = $doc:literal])* $name:literal $field:ident: $type:ty = $default:expr;)*
        $([$section:ident] $entries:ident: $entry:ident {
            $($(#[doc = $entry_doc:literal])* $entry_field:ident: $entry_type:ty = $entry_default:expr;)*
        })*
    ) => {
        #[derive(Clone, Debug)]
        pub struct Config {
            $(pub $field: $type,)*
            $(pub $entries: BTreeMap<String, $entry>,)*
        }

        $(
            #[derive(Clone, Debug)]
            pub struct $entry {
                $(pub $entry_field: $entry_type,)*
            }

            impl Default for $entry {
                fn default() -> Self {
                    Self { $($entry_field: $entry_default,)* }
                }
            }
        )*

        pub const KEYS: &[Key] = &[
            $(key::<$type>($name, concat!($($doc),*)),)*
            $($(key::<$entry_type>(
                concat!(stringify!($section), ".NAME.", stringify!($entry_field)),
                concat!($($entry_doc),*),
            ),)*)*
        ];

        impl Default for Config {
            fn default() -> Self {
                Self { $($field: $default,)* $($entries: BTreeMap::new(),)* }
            }
        }

        impl Config {
            /// Whether the value has the key's type.
            pub(crate) fn assign(&mut self, key: &Key, value: &Value) -> bool {
                match (&*key.name, &path_of(&key.name)[..]) {
                    $(($name, _) => put(&mut self.$field, value),)*
                    $($((_, &[stringify!($section), name, stringify!($entry_field)]) => {
                        put(&mut self.$entries.entry(name.to_owned()).or_default().$entry_field, value)
                    })*)*
                    _ => false,
                }
            }

            pub fn values(&self) -> BTreeMap<String, Value> {
                let mut values = BTreeMap::from([$(($name.to_owned(), json!(self.$field)),)*]);
                $(for (name, entry) in &self.$entries {
                    $(
                        let key = [stringify!($section), name, stringify!($entry_field)].join(".");
                        values.insert(key, json!(entry.$entry_field));
                    )*
                })*
                values
            }
        }
    };
}

/// A key's section and field, with the name between them if there is one. That may have dots, as models' names do.
pub(super) fn path_of(key: &str) -> Vec<&str> {
    let Some((section, rest)) = key.split_once('.') else { return vec![key] };
    rest.rsplit_once('.').map_or_else(|| vec![section, rest], |(name, field)| vec![section, name, field])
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

    /// The agent that does the work: `claude`, `codex`, `gemini`, `PROVIDER:MODEL`, `acp:COMMAND`, `a2a:URL`, or a shell command. `init` says which are installed.
    "agent.worker" worker: Option<Text> = None;
    /// The agent that reviews it; by default the worker's.
    "agent.manager" manager: Option<Text> = None;
    /// The agent that plans, researches, specifies and synthesizes; by default the manager's. Its edits are discarded.
    "agent.planner" planner: Option<Text> = None;
    /// The agent that stands in for any of those while it is at its limit, or its provider is down.
    "agent.fallback" fallback: Option<Text> = None;
    /// The model for a worker preset, or in place of the one in `PROVIDER:MODEL`. A shell command gets it as `$DEVRAG_MODEL`.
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
    /// How often the built-in agent may call its model in one attempt.
    "agent.max_turns" max_turns: NonZeroU32 = count(200);
    /// Likewise its tools.
    "agent.max_tool_calls" max_tool_calls: NonZeroU32 = count(1000);
    /// Likewise the tokens that it may send and receive, cached ones included.
    "agent.max_tokens" max_tokens: NonZeroU32 = count(20_000_000);
    /// How long a model or an A2A agent may be silent in one call.
    "agent.reply_secs" reply_secs: NonZeroU32 = count(600);
    /// Let the built-in agent's commands write only where confined tests may. Without this a manager or planner has no shell.
    "agent.confine" agent_confine: bool = true;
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
    /// How long after a task has ended its logs and refs are kept.
    "gc.keep_days" gc_keep_days: NonZeroU32 = count(30);
    /// Past this size, the logs of the tasks that ended first go sooner.
    "gc.log_mib" gc_log_mib: NonZeroU32 = count(1024);
    /// A shell command that gets the event on stdin when a run needs a human or ends.
    "notify.command" notify_command: Option<Text> = None;

    /// Where agents, set-up and tests run.
    "executor.kind" executor_kind: ExecutorKind = ExecutorKind::Local;
    /// Which of them go there.
    "executor.runs" executor_runs: Runs = Runs::All;
    /// For `command`: a prefix such as `ssh box`, `srun` or `docker run -i --rm IMAGE`, to which `devragd runner` is added.
    "executor.command" executor_command: Option<Text> = None;
    /// The names of variables that the prefix itself needs, beside the usual ones of those programs.
    "executor.command_env" executor_command_env: Option<Variables> = None;
    /// The names of the variables that are sent. No others are.
    "executor.env" executor_env: Option<Variables> = None;
    /// Whether set-up also runs on this machine, for Git's hooks. It can run what an agent wrote.
    "executor.setup_here" executor_setup_here: bool = false;
    /// For `kubernetes`: the image, which has devrag, Git and the project's tools.
    "executor.image" executor_image: Option<Text> = None;
    /// Its namespace; by default the kubeconfig's.
    "executor.namespace" executor_namespace: Option<Text> = None;
    /// A YAML or JSON file with a pod's `spec`, for resources, secrets and node selectors. Its first container is the runner's.
    "executor.pod_template" pod_template: Option<Text> = None;
    /// How often an agent's files are saved back.
    "executor.save_secs" save_secs: NonZeroU32 = count(30);
    /// After so long with no sign of each other, the daemon gives a job up and the runner ends its processes.
    "executor.silence_secs" silence_secs: NonZeroU32 = count(60);
    /// How long a runner may take to start, and so the longest outage that a run sits out.
    "executor.start_secs" start_secs: NonZeroU32 = count(1800);
    /// How long a runner is kept for the next job.
    "executor.idle_secs" idle_secs: NonZeroU32 = count(300);

    /// A shell command that makes a new worktree ready. It runs again when a file that it read changes. `init` detects it.
    "worktree.setup" worktree_setup: Option<Text> = None;
    /// The ignored folders that stay in a worktree between tasks, beside what set-up made.
    "worktree.keep" worktree_keep: List = "target,node_modules,.venv,.gradle,.cache".into();
    /// The names of folders beside the repository that the project refers to, as in `../lib`. `init` detects them.
    "worktree.siblings" worktree_siblings: Option<Names> = None;
    /// The folder for private checkouts; by default the state folder. `init` sets it for JavaScript, where tools mind a dot-folder in their path.
    "worktree.dir" worktree_dir: Option<Text> = None;

    [check] checks: Check {
        /// A further command that must pass, such as a linter.
        command: Option<Text> = None;
        /// How it reports; by default with its exit code.
        format: Format = Format::ExitCode;
        /// Globs of the files whose change calls for it; by default any.
        paths: Option<List> = None;
    }

    [model] models: Model {
        /// The price of a million input tokens, for the built-in agent.
        input_usd: Option<Dollars> = None;
        /// Likewise for output.
        output_usd: Option<Dollars> = None;
        /// Likewise for input that is read from the cache; by default the input's.
        cached_input_usd: Option<Dollars> = None;
        /// Likewise for input that is written to the cache; by default 1.25 times the input's.
        cache_write_usd: Option<Dollars> = None;
        /// The size of its context; by default 200,000 with `anthropic`, and else 128,000.
        context_tokens: Option<NonZeroU32> = None;
        /// The longest reply; by default 32,000 with `anthropic`, and else the provider's.
        max_output_tokens: Option<NonZeroU32> = None;
        /// How hard it thinks; by default as the provider decides.
        reasoning: Option<Effort> = None;
    }

    [mcp] servers: Server {
        /// The shell command of an MCP server whose tools the built-in agent gets.
        command: Option<Text> = None;
        /// In place of that, its Streamable HTTP address.
        url: Option<Text> = None;
        /// The variable that holds its token.
        token_env: Option<Text> = None;
        /// How long it may take to start, and for each call; by default 120.
        timeout_secs: NonZeroU32 = count(120);
        /// Globs of the tools that a worker may call; by default all.
        worker: List = "*".into();
        /// Likewise for a manager or a challenger; by default none.
        manager: Option<List> = None;
        /// Likewise for a planner; by default none.
        planner: Option<List> = None;
    }
}
