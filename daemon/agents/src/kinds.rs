//! From an agent's name to its kind.

use devrag_proto::agent::{A2A_TOKEN, Peer};

use crate::agent::{Agent, AgentSpec};
use crate::own::OwnAgent;
use crate::presets::{Preset, PresetAgent};
use crate::shell::ShellAgent;

impl AgentSpec {
    pub fn agent(&self) -> Box<dyn Agent + '_> {
        if let Some(preset) = Preset::named(&self.name) {
            return Box::new(PresetAgent::new(preset, self));
        }
        match self.peer() {
            Some(peer) => Box::new(OwnAgent { peer, spec: self }),
            None => Box::new(ShellAgent { command: self.with_args(&self.name) }),
        }
    }

    pub fn peer(&self) -> Option<Peer> {
        Some(match Peer::named(&self.name)? {
            Peer::Model(provider, model) => Peer::Model(provider, self.model.clone().unwrap_or(model)),
            Peer::Acp(command) => Peer::Acp(self.with_args(&command)),
            peer => peer,
        })
    }

    /// Agents with the same one share their limits, and can go on from each other's transcripts.
    pub fn identity(&self) -> String {
        match (self.peer(), &self.model) {
            (Some(Peer::Model(provider, model)), _) => format!("{provider}:{model}"),
            (_, Some(model)) => format!("{} ({model})", self.name),
            (_, None) => self.name.clone(),
        }
    }

    /// The variables with which devrag itself reaches the agent's model and tools.
    pub fn key_variables(&self) -> Vec<String> {
        match self.peer() {
            Some(Peer::Model(provider, _)) => {
                let tokens = self.builtin.servers.iter().filter_map(|server| server.token_variable.clone());
                tokens.chain([provider.key_variable().to_owned()]).collect()
            }
            Some(Peer::A2a(_)) => vec![A2A_TOKEN.to_owned()],
            _ => Vec::new(),
        }
    }
}
