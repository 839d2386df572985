//! Lengths of wall time, as people and SLURM write them.

use crate::error::{Error, Result};
use std::time::Duration;

/// Reads `11h50m`, `11:50:00` or `1-12:00:00`. `11:50` is refused, since programs disagree on its units.
pub fn duration(text: &str) -> Result<Duration> {
    const LONGEST: Duration = Duration::from_secs(10 * 366 * 86_400);
    let text = text.trim();
    // `humantime` would take `30M` for months.
    let length = clock_duration(text).or_else(|| humantime::parse_duration(&text.to_lowercase()).ok());
    let malformed = || Error::input(format!("must be a time such as 90s, 30m, 11h50m or 11:50:00, not `{text:.40}`"));
    let length = length.ok_or_else(malformed)?;
    let message = format_args!("must be above zero and at most 10 years, not `{text:.40}`");
    super::ensure(!length.is_zero() && length <= LONGEST, message).map(|()| length)
}

/// Reads `[days-]hours:minutes:seconds`.
pub fn clock_duration(text: &str) -> Option<Duration> {
    let (days, rest) = text.split_once('-').unwrap_or(("0", text));
    let numbers = [days].into_iter().chain(rest.split(':')).map(|part| part.parse::<u32>().ok().map(u64::from));
    let [days, hours, minutes, seconds] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(Duration::from_secs(((days * 24 + hours) * 60 + minutes) * 60 + seconds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn times_have_units_or_three_parts() {
        for text in ["35h50m", " 35H 50M ", "35:50:00", "1-11:50:00", "2150min"] {
            assert_eq!(duration(text).unwrap(), Duration::from_secs(129_000), "{text}");
        }
        for text in ["", "12", "12:00", "0s", "-1h", "1-12", "99years", "1:2:3:4"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::repeatable())]

        #[test]
        fn either_form_gives_its_seconds(hours in 1..99_u64, minutes in 0..60_u64, seconds in 0..60_u64) {
            for text in [format!("{hours}h{minutes}m{seconds}s"), format!("{hours}:{minutes:02}:{seconds:02}")] {
                prop_assert_eq!(duration(&text).unwrap().as_secs(), 3600 * hours + 60 * minutes + seconds);
            }
        }

        #[test]
        fn what_is_read_can_be_written_back(text in "([0-9]{1,4}(\\.5)?[hmsd] ?){1,4}|([0-9]{1,12}[-:hmsd ]){1,4}[0-9]{0,2}") {
            let length = duration(&text);
            prop_assume!(length.is_ok());
            let length = length.unwrap();
            prop_assert_eq!(duration(&humantime::format_duration(length).to_string()).unwrap(), length);
        }
    }
}
