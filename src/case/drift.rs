//! `time.max_drift`: the share by which a conserved total may drift before the run fails.

use crate::error::Result;
use crate::input::document::{is_wanted, read};
use crate::math::formula::number::Positive;
use toml::{Table, Value};

#[derive(Clone, Copy, Debug)]
pub enum MaxDrift {
    Default,
    Given(f64),
    Off,
}

impl MaxDrift {
    const KEY: &str = "max_drift";
    const DEFAULT: f64 = 0.05;

    /// Takes the key out of the table `[time]`.
    pub(crate) fn take(time: &mut Table) -> Result<Self> {
        match time.remove(Self::KEY) {
            None => Ok(Self::Default),
            Some(given) if !is_wanted(&given) || given.as_float() == Some(f64::INFINITY) => Ok(Self::Off),
            Some(given) => read("time.max_drift", given).map(|Positive(limit)| Self::Given(limit)),
        }
    }

    pub fn limit(self) -> Option<f64> {
        match self {
            Self::Default => Some(Self::DEFAULT),
            Self::Given(limit) => Some(limit),
            Self::Off => None,
        }
    }

    /// Its line in the resolved case. The default has none, so that resuming an older run records no change.
    pub(crate) fn entry(self) -> Option<(String, Value)> {
        match self {
            Self::Default => None,
            Self::Given(limit) => Some((Self::KEY.into(), limit.into())),
            Self::Off => Some((Self::KEY.into(), false.into())),
        }
    }
}
