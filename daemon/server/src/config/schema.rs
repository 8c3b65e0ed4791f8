//! Every setting, declared once. Parsing, listing and the reference all follow from this.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use devrag_gates::Format;
use devrag_proto::BranchName;
use serde_json::{Value, json};

use super::values::{List, Prefix, ReviewBy, Strategy, Text, Typed};

pub struct Key {
    pub name: &'static str,
    /// What a value must be, in words.
    pub expects: &'static str,
    pub doc: &'static str,
}

macro_rules! settings {
    ($($(#[doc = $doc:literal])* $name:literal $field:ident: $type:ty = $default:expr;)*) => {
        #[derive(Clone, Debug)]
        pub struct Config {
            $(pub $field: $type,)*
        }

        pub const KEYS: &[Key] = &[$(Key { name: $name, expects: <$type>::EXPECTS, doc: concat!($($doc),*) },)*];

        impl Default for Config {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Config {
            /// Whether the value has the key's type.
            pub(crate) fn assign(&mut self, key: &Key, value: &Value) -> bool {
                match key.name {
                    $($name => serde::Deserialize::deserialize(value).map(|value| self.$field = value).is_ok(),)*
                    _ => false,
                }
            }

            pub fn values(&self) -> BTreeMap<String, Value> {
                BTreeMap::from([$(($name.to_owned(), json!(self.$field)),)*])
            }
        }
    };
}

const fn count(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).expect("a default count is not zero")
}

settings! {
    /// The branch that tasks start from and are merged into. `init` detects it.
    "repo.base_branch" base_branch: Option<BranchName> = None;
    /// The remote that `repo push` and `merge.push` push to.
    "repo.remote" remote: Text = "origin".into();
    /// What the names of task branches start with. Only such branches are deleted after their merge.
    "branch.prefix" branch_prefix: Prefix = Prefix::default();
    /// The longest slug, in characters.
    "slug.max_length" slug_max_length: NonZeroU32 = count(50);
    /// How long a worker's lease lasts.
    "claim.ttl_secs" claim_ttl_secs: NonZeroU32 = count(3600);
    /// How long one Git command may take, hooks and signer included.
    "git.timeout_secs" git_timeout_secs: NonZeroU32 = count(300);

    /// Whether a task lands as a merge commit or as one squashed commit.
    "merge.strategy" merge_strategy: Strategy = Strategy::Merge;
    /// That commit's message. `{id}`, `{title}` and `{branch}` are filled in, and a `Devrag-Task` trailer is added.
    "merge.message" merge_message: Text = "{title} ({id})".into();
    /// Push the base after each merge.
    "merge.push" merge_push: bool = false;
    /// Let a worker try to resolve a task's first conflict without asking a human.
    "merge.resolve_conflicts" resolve_conflicts: bool = false;

    /// The agent that does the work: a shell command.
    "agent.worker" worker: Option<Text> = None;
    /// The agent that reviews it; by default the worker's.
    "agent.manager" manager: Option<Text> = None;
    /// Who approves work that passed the gates in a run.
    "review.by" review_by: ReviewBy = ReviewBy::Agent;

    /// The shell command that runs the tests. `init` detects it. Without one, only a human can approve.
    "test.command" test_command: Option<Text> = None;
    /// How that command reports its tests.
    "test.format" test_format: Format = Format::ExitCode;
    /// Globs of the tests that may fail if they also fail on the base.
    "test.known_failures" known_failures: Option<List> = None;
    /// How long one test run, or one worktree set-up, may take.
    "test.timeout_secs" test_timeout_secs: NonZeroU32 = count(1800);
    /// How many test runs may go at once.
    "test.concurrency" test_concurrency: NonZeroU32 = count(4);

    /// The failed attempts after which a task is blocked.
    "run.max_attempts" max_attempts: NonZeroU32 = count(3);
    /// How long one agent may run.
    "run.timeout_secs" timeout_secs: NonZeroU32 = count(3600);
    /// How long an agent may be both silent and idle.
    "run.stall_secs" stall_secs: NonZeroU32 = count(900);
    /// A shell command that gets the event on stdin when a run needs a human or ends.
    "notify.command" notify_command: Option<Text> = None;

    /// A shell command that makes a new worktree ready. It runs again when a lock file changes. `init` detects it.
    "worktree.setup" worktree_setup: Option<Text> = None;
    /// The ignored folders that stay in a worktree between tasks, beside what set-up made.
    "worktree.keep" worktree_keep: List = "target,node_modules,.venv,.gradle,.cache".into();
}
