//! Why an agent gave up, and what that means for the run. Only `Other` costs the task an attempt.

use std::time::Duration;

use crate::AttemptEnd;
use crate::agent::Ending;

/// The agent has done its own retries by the time that it gives up on a throttle or an outage.
pub const SHORT_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// A usage limit, with the time until it resets if that is known.
    Limit(Option<Duration>),
    Throttle,
    /// Overload, a server error or no connection.
    Outage,
    BadKey,
    NoCredit,
    SpendCap,
    /// The plan, the organization or the region does not allow the program.
    NotCovered,
    NoModel,
    /// Such as an address, or an effort that the model does not have.
    BadSetting,
    /// The program has failed before it asked a model anything.
    NoStart,
    /// The work's own failure, such as a full context window or a refusal, and anything unknown.
    Other,
}

/// Lowercase phrases of a program's error messages. The first row with a match decides.
pub type Signs = &'static [(Trouble, &'static [&'static str])];

impl Trouble {
    pub fn from_signs(signs: Signs, message: &str) -> Option<Self> {
        let message = message.to_lowercase().replace('’', "'");
        let row = signs.iter().find(|(_, phrases)| phrases.iter().any(|phrase| message.contains(phrase)));
        row.map(|(trouble, _)| *trouble)
    }

    pub fn from_http_status(status: u64) -> Option<Self> {
        match status {
            401 => Some(Self::BadKey),
            402 => Some(Self::NoCredit),
            403 => Some(Self::NotCovered),
            404 => Some(Self::NoModel),
            429 => Some(Self::Throttle),
            408 | 500..=599 => Some(Self::Outage),
            _ => None,
        }
    }

    pub fn ending(self, message: &str) -> Ending {
        let (end, cause, retry_after) = match self {
            Self::Limit(wait) => (AttemptEnd::Limit, "usage limit", wait),
            Self::Throttle => (AttemptEnd::Limit, "throttled", Some(SHORT_PAUSE)),
            Self::Outage => (AttemptEnd::Limit, "the provider is overloaded or unreachable", Some(SHORT_PAUSE)),
            Self::BadKey => (AttemptEnd::Denied, "the agent's key or login is refused", None),
            Self::NoCredit => (AttemptEnd::Denied, "the agent's account has no credit", None),
            Self::SpendCap => (AttemptEnd::Denied, "the agent's account has reached its spend cap", None),
            Self::NotCovered => (AttemptEnd::Denied, "the agent's plan or organization does not allow this use", None),
            Self::NoModel => (AttemptEnd::Denied, "the model is not available to the agent's account", None),
            Self::BadSetting => (AttemptEnd::Denied, "the provider refuses a setting of the agent's", None),
            Self::NoStart => {
                (AttemptEnd::Denied, "the agent's program did not start; check its settings and arguments", None)
            }
            Self::Other => (AttemptEnd::Failed, "the agent failed", None),
        };
        Ending { retry_after, ..Ending::new(end, format!("{cause}: {message}")) }
    }
}
