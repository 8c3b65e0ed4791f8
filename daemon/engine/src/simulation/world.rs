//! All that there is in a simulated night: the engine's state, and the truth that it is checked against.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use devrag_proto::methods::RunStart;
use devrag_proto::{CommitId, Event, TaskId, Time};
use fastrand::Rng;

use super::repo::{Repo, Work};
use crate::{Agenda, AgentTraits, Agents, Decision, Fact, Input, Job, JobId, Policy, ReviewBy, State, record};

pub struct World {
    pub rng: Rng,
    pub now: Time,
    /// Nothing goes wrong any more, so that all that is left must get done.
    pub is_calm: bool,
    /// The agents fail without doing any work.
    pub is_agent_broken: bool,

    pub state: State,
    pub log: Vec<Event>,
    pub agenda: Agenda,
    pub policy: Policy,
    pub options: RunStart,
    /// What is on its way to the engine.
    pub inputs: VecDeque<Input>,
    pub jobs: BTreeMap<JobId, FakeJob>,
    pub last_job: Option<JobId>,

    pub repo: Repo,
    /// What agents have left in each slot, with the commit that they started from.
    pub checkouts: BTreeMap<u32, (CommitId, Work)>,
    /// Their agents always do good work, and their reviewers approve it.
    pub innocent: BTreeSet<TaskId>,
    pub edits: BTreeMap<TaskId, u32>,
    /// Each commit that somebody has approved, with how often its task had been edited when they read it.
    pub approvals: BTreeSet<(CommitId, u32)>,
    /// The commits that the full suite has passed on, each with the commit since which changes called for checks.
    pub passed: BTreeSet<(CommitId, CommitId)>,
    /// The dollars that each running agent has told the engine of.
    pub streamed: BTreeMap<JobId, f64>,
}

pub struct FakeJob {
    pub job: Job,
    pub due: Time,
    /// The state that it was started in.
    pub state: State,
    pub edits_seen: u32,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let policy = Policy {
            challenges: rng.u8(..4) == 0,
            push_to: rng.bool().then(|| "origin".to_owned()),
            review_by: rng
                .choice([ReviewBy::Agent, ReviewBy::Agent, ReviewBy::Gates, ReviewBy::Gates, ReviewBy::Human])
                .unwrap(),
            agents: Agents {
                worker: AgentTraits { name: "worker".to_owned(), asks_each_turn: false },
                fallback: seed
                    .is_multiple_of(3)
                    .then(|| AgentTraits { name: "fallback".to_owned(), asks_each_turn: false }),
                ..Agents::default()
            },
            max_attempts: rng.u32(1..4),
            poll_secs: 600,
            resolve_conflicts: rng.bool(),
            test_slots: rng.usize(1..5),
            batch_size: rng.choice([1, 1, 2, 5]).unwrap(),
            ..Policy::default()
        };
        Self {
            rng,
            now: Time::default(),
            is_calm: false,
            is_agent_broken: false,
            state: State::default(),
            log: Vec::new(),
            agenda: Agenda::default(),
            policy,
            options: RunStart::default(),
            inputs: VecDeque::new(),
            jobs: BTreeMap::new(),
            last_job: None,
            repo: Repo::new(),
            checkouts: BTreeMap::new(),
            innocent: BTreeSet::new(),
            edits: BTreeMap::new(),
            approvals: BTreeSet::new(),
            passed: BTreeSet::new(),
            streamed: BTreeMap::new(),
        }
    }

    /// Whether a mishap that happens so often in a hundred happens now.
    pub fn mishap(&mut self, percent: u32) -> bool {
        !self.is_calm && self.rng.u32(0..100) < percent
    }

    pub fn edits_of(&self, task: TaskId) -> u32 {
        self.edits.get(&task).copied().unwrap_or(0)
    }

    pub fn store(&mut self, decision: Decision) {
        if std::env::var_os("SEED").is_some() {
            decision.events.iter().for_each(|event| println!("{}", serde_json::json!(event)));
        }
        self.state = decision.state;
        self.log.extend(decision.events);
    }

    /// Returns whether the engine took it.
    pub fn record(&mut self, fact: Fact) -> bool {
        record(&self.state, fact, self.now).map(|decision| self.store(decision)).is_ok()
    }
}
