//! How long until a usage limit resets, from the ways in which the programs say it.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ZonedDateTime};

/// They name a minute, and the reset may come at its end.
pub const ROUNDING: Duration = Duration::from_secs(60);
/// A time that has only just gone by does not mean tomorrow.
const JUST_PAST: SignedDuration = SignedDuration::from_secs(900);
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// In seconds or in milliseconds.
pub fn at_epoch(time: u64, now: &ZonedDateTime) -> Option<Duration> {
    let seconds = if time > 100_000_000_000 { time / 1000 } else { time };
    (time > 0).then(|| Duration::from_secs(seconds.saturating_sub(now.timestamp().as_second().unsigned_abs())))
}

/// Such as `8h44m7s`, following `marker`.
pub fn after(message: &str, marker: &str) -> Option<Duration> {
    let span = message.split_once(marker)?.1.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').next()?;
    span.trim_end_matches('.').parse::<SignedDuration>().ok()?.try_into().ok()
}

/// Such as `3:30am (America/New_York)` or `Jan 4th, 2027 2:57 PM`, following `marker`. With no zone it is `now`'s.
pub fn in_text(message: &str, marker: &str, now: &ZonedDateTime) -> Option<Duration> {
    let rest = &message[message.to_ascii_lowercase().rfind(marker)? + marker.len()..];
    let zone = rest.split(['(', ')']).nth(1).and_then(|name| TimeZone::get(name).ok());
    let now = zone.map_or_else(|| now.clone(), |zone| now.with_time_zone(zone));

    let words = rest.split('(').next()?.to_lowercase();
    let (before, is_pm) =
        words.split_once("pm").map(|it| (it.0, true)).or_else(|| Some((words.split_once("am")?.0, false)))?;
    let (date, clock) = before.trim_end().rsplit_once(char::is_whitespace).unwrap_or(("", before.trim_end()));
    let (hour, minute) = clock.split_once(':').unwrap_or((clock, "0"));
    let time = Time::new(hour.parse::<i8>().ok()? % 12 + 12 * i8::from(is_pm), minute.parse().ok()?, 0, 0).ok()?;

    let mut numbers = date.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<i16>().ok());
    let days = match (MONTHS.iter().position(|month| date.contains(month)), numbers.next()) {
        (Some(month), Some(day)) => {
            let year = numbers.next().unwrap_or(now.year());
            [year, year.saturating_add(1)].map(|year| Date::new(year, month as i8 + 1, day.try_into().ok()?).ok())
        }
        _ => [Some(now.date()), now.date().tomorrow().ok()],
    };
    let wait = |day: Date| {
        let reset = day.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?;
        let left = reset.duration_since(&now);
        (left >= -JUST_PAST).then(|| Duration::try_from(left).unwrap_or_default() + ROUNDING)
    };
    days.into_iter().flatten().find_map(wait)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_saying_it_is_read() {
        let now: ZonedDateTime = "2026-12-31T22:00:00[UTC]".parse().unwrap();
        let minutes = |text, marker| in_text(text, marker, &now).map(|wait| wait.as_secs() / 60);
        assert_eq!(minutes("You’ve hit it. Try again at 10:51 PM.", "try again at "), Some(52));
        assert_eq!(minutes("try again at 12:10 AM.", "try again at "), Some(131));
        assert_eq!(minutes("try again at Jan 1st, 2027 2:57 PM.", "try again at "), Some(16 * 60 + 58));
        assert_eq!(minutes("resets 6pm (America/New_York)", "resets "), Some(61));
        assert_eq!(minutes("resets Jan 1, 3:30am (UTC)", "resets "), Some(331));
        assert_eq!(minutes("try again at 9:58 PM.", "try again at "), Some(1));
        for nonsense in ["resets some day", "resets Jan 1, 32767 3am", "resets Jan 257, 3am"] {
            assert_eq!(minutes(nonsense, "resets "), None);
        }
        assert_eq!(after("will reset after 8h44m7s.]", "reset after "), Some(Duration::from_secs(31447)));
        let soon = now.timestamp().as_second() as u64 + 90;
        assert_eq!([soon, soon * 1000].map(|time| at_epoch(time, &now)), [Some(Duration::from_secs(90)); 2]);
    }
}
