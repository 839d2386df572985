//! The choices that a resumed run takes from its checkpoint, where its case leaves them open.

use crate::case::{Case, resolve};
use crate::error::Result;
use crate::grid::Pace;
use crate::grid::leapfrog::divides;
use crate::output::checkpoint;
use crate::physics::Settings;
use crate::physics::wave::Sampling;
use toml::Value;

impl Case {
    /// The case with which a wave goes on from a run with the settings `earlier` and the step `dt`. The order and the limit on
    /// dispersion are the run's own unless the case names them, so no default changes a run that has begun.
    pub(crate) fn with_stored_defaults(&self, earlier: &checkpoint::Settings, dt: f64) -> Result<Self> {
        let stored = |key: &str| earlier.get(key).and_then(|value| Value::try_from(value).ok());
        let (Settings::Wave(_), Some(order)) = (&self.physics, stored("wave.order")) else { return Ok(self.clone()) };
        let mut document = self.document.clone();
        for (name, value) in
            [("order", order), ("max_dispersion", stored("wave.max_dispersion").unwrap_or(false.into()))]
        {
            if document.table.get("wave").and_then(|wave| wave.get(name)).is_none() {
                document.imply(&format!("wave.{name}"), value)?;
            }
        }
        // Checkpoints of version 0.1.0 have no key for an old level that repeats `u`.
        if let Some(initial) = document.table.get_mut("initial").and_then(Value::as_table_mut)
            && initial.get("u_previous").is_some_and(super::names_u)
            && stored("initial.u_previous").is_none()
        {
            initial.remove("u_previous");
        }
        let mut case = resolve::case(document)?;
        case.ancestor.clone_from(&self.ancestor);

        // Their interval may be no multiple of their step, and their traces must go on as they began.
        let (key, pace) = match case.time.pace {
            Pace::Fixed(given) => ("time.dt", given),
            Pace::Courant(cfl) => ("time.cfl", cfl),
        };
        if let Settings::Wave(settings) = &mut case.physics
            && let Sampling::Interval(interval) = settings.survey.sampling
            && stored("wave.receivers.interval") == Some(interval.into())
            && stored(key) == Some(pace.into())
        {
            settings.survey.rounds_interval = !divides(dt, interval);
        }
        Ok(case)
    }
}
