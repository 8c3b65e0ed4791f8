//! An instant, to the millisecond and in RFC 3339 on the wire; and a length of time as people type it.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use crate::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

crate::ids::wire_string!(Time, Age);

impl Time {
    /// Times outside the calendar's range become its first or last instant.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Timestamp::MIN.as_millisecond(), Timestamp::MAX.as_second() * 1000))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn plus_secs(self, secs: u64) -> Self {
        Self::from_millis(self.0.saturating_add_unsigned(secs.saturating_mul(1000)))
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self::from_millis(Timestamp::try_from(time).unwrap_or_default().as_millisecond())
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse::<Timestamp>() {
            Ok(time) => Ok(Self::from_millis(time.as_millisecond())),
            Err(_) => Err(ErrorKind::UsageError.because(format!("{text:?} is not an RFC 3339 time"))),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?)
    }
}

/// Such as `90m`, `12h` or `1d12h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Age {
    pub secs: u64,
}

impl Age {
    pub fn before(self, time: Time) -> Time {
        Time::from_millis(time.0.saturating_sub_unsigned(self.secs.saturating_mul(1000)))
    }
}

impl FromStr for Age {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let span = text.trim().to_lowercase().parse::<jiff::Span>().ok();
        let duration = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
        let secs = duration.and_then(|duration| duration.as_secs().try_into().ok());
        secs.map(|secs| Self { secs }).ok_or_else(|| {
            ErrorKind::UsageError.because(format!("{text:?} is not a length of time such as 30m, 12h, 7d or 2w"))
        })
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}s", self.secs)
    }
}
