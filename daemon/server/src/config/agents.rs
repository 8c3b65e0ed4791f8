//! Which agent plays each role, and with what settings.

use std::collections::BTreeSet;

use devrag_agents::AgentSpec;
use devrag_proto::agent::{A2A_TOKEN, BuiltinSettings, McpServer, ModelSettings, Peer, Prices, Provider};
use devrag_proto::{Phase, Role};
use devrag_runtime::settings::Fallback;

use super::schema::{Config, Model, Server};
use super::values::{items, seconds, text};

/// What Anthropic charges for its default cache, against plain input.
const CACHE_WRITE_FACTOR: f64 = 1.25;

impl Config {
    pub(super) fn worker(&self) -> Option<AgentSpec> {
        let spec = self.spec(Phase::Work, self.worker.as_deref()?, self.worker_model.as_deref());
        Some(AgentSpec { args: text(&self.worker_args), line: text(&self.worker_command), ..spec })
    }

    /// Also the challenger. One that is not named is the worker's program, with the worker's model unless it has its own.
    pub(super) fn manager(&self, phase: Phase) -> Option<AgentSpec> {
        let (name, model) = match self.manager.as_deref() {
            Some(name) => (name, self.manager_model.as_deref()),
            None => (self.worker.as_deref()?, self.manager_model.as_deref().or(self.worker_model.as_deref())),
        };
        // A manager's own command line is one that cannot write.
        let line = match phase {
            Phase::Challenge => text(&self.worker_command).filter(|_| self.worker.as_deref() == Some(name)),
            _ => text(&self.manager_command),
        };
        Some(AgentSpec { args: text(&self.manager_args), line, ..self.spec(phase, name, model) })
    }

    pub(super) fn planner(&self) -> Option<AgentSpec> {
        let model = self.planner_model.as_deref();
        if let Some(name) = self.planner.as_deref() {
            return Some(self.spec(Phase::Plan, name, model));
        }
        let AgentSpec { name, model: managers, args, line, .. } = self.manager(Phase::Review)?;
        Some(AgentSpec { args, line, ..self.spec(Phase::Plan, &name, model.or(managers.as_deref())) })
    }

    pub(super) fn fallback(&self) -> Option<Fallback> {
        let name = self.fallback.as_deref()?;
        let [worker, manager, challenger, planner] =
            [Phase::Work, Phase::Review, Phase::Challenge, Phase::Plan].map(|phase| self.spec(phase, name, None));
        Some(Fallback { worker, manager, challenger, planner })
    }

    /// Where some model has a table, a name in it may be misspelt.
    pub fn models_without_table(&self) -> BTreeSet<String> {
        if self.models.is_empty() {
            return BTreeSet::new();
        }
        let agents = [self.worker(), self.manager(Phase::Review), self.planner(), self.fallback().map(|it| it.worker)];
        let model = |spec: AgentSpec| if let Some(Peer::Model(_, name)) = spec.peer() { Some(name) } else { None };
        agents.into_iter().flatten().filter_map(model).filter(|name| !self.models.contains_key(name)).collect()
    }

    fn spec(&self, phase: Phase, name: &str, model: Option<&str>) -> AgentSpec {
        let providers = Provider::ALL.map(Provider::key_variable).into_iter().chain([A2A_TOKEN]);
        let tokens = self.servers.values().filter_map(|server| server.token_env.as_deref());
        let mut spec = AgentSpec {
            name: name.to_owned(),
            rights: if phase.is_work() || phase == Phase::Challenge { Role::Worker } else { Role::Manager },
            model: model.map(str::to_owned),
            args: None,
            line: None,
            is_confined: self.agent_confine,
            builtin: BuiltinSettings {
                max_turns: self.max_turns.get(),
                max_tool_calls: self.max_tool_calls.get(),
                max_tokens: self.max_tokens.get().into(),
                reply_time: seconds(self.reply_secs),
                command_time: seconds(self.test_timeout_secs),
                model: ModelSettings::default(),
                servers: self.servers.iter().map(|(name, server)| server.for_phase(name, phase)).collect(),
                keys: providers.chain(tokens).map(str::to_owned).collect(),
            },
        };
        if let Some(Peer::Model(_, model)) = spec.peer() {
            spec.builtin.model = self.models.get(&model).map(Model::settings).unwrap_or_default();
        }
        spec
    }
}

impl Model {
    fn settings(&self) -> ModelSettings {
        let prices = self.input_usd.zip(self.output_usd).map(|(input, output)| Prices {
            input: input.0,
            cached_input: self.cached_input_usd.unwrap_or(input).0,
            cache_write: self.cache_write_usd.map_or(input.0 * CACHE_WRITE_FACTOR, |price| price.0),
            output: output.0,
        });
        ModelSettings {
            prices,
            context_tokens: self.context_tokens.map(Into::into),
            max_output_tokens: self.max_output_tokens.map(Into::into),
            reasoning: self.reasoning,
        }
    }
}

impl Server {
    fn for_phase(&self, name: &str, phase: Phase) -> McpServer {
        McpServer {
            name: name.to_owned(),
            command: text(&self.command),
            url: text(&self.url),
            token_variable: text(&self.token_env),
            timeout: seconds(self.timeout_secs),
            allowed: match phase {
                _ if phase.is_work() => self.worker.items(),
                _ if phase.is_the_planners() => items(&self.planner),
                _ => items(&self.manager),
            },
        }
    }
}
