//! Reads `[output.spectra]`: when spectra are taken, and along which axes.

use super::output::OutputInterval;
use super::samples::SampleReader;
use crate::error::Result;
use crate::grid::Shells;
use crate::input::document::{read, refusal};
use crate::input::grid;
use crate::math::formula::AXES;
use crate::math::formula::number::{Count, Positive};
use serde::Deserialize;
use toml::{Table, Value};

const KEY: &str = "output.spectra";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpectraSettings {
    pub schedule: OutputInterval,
    pub shells: Shells,
    /// The number of spectra that the physics has.
    pub count: usize,
}

impl SpectraSettings {
    pub(super) fn read(given: Value, samples: &SampleReader) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            axes: Option<Vec<String>>,
        }
        let Keys { steps, time, axes } = read(KEY, if given.is_bool() { Table::new().into() } else { given })?;
        let (geometry, count) = (&samples.grid.geometry, samples.equations.spectra(samples.precision).len());
        let periodic = [0, 1, 2].map(|a| geometry.active()[a] && !geometry.ends.bounded[a]);
        let key = &format!("{KEY}.axes");
        let axes = axes.map_or(Ok(periodic), |names| grid::axes(key, &names, geometry))?;
        if let Some(axis) = (0..3).find(|&axis| axes[axis] && !periodic[axis]) {
            return Err(refusal(key, format!("{} has walls or a single point", AXES[axis])));
        }
        if axes == [false; 3] {
            return Err(refusal(KEY, "a spectrum needs a periodic axis"));
        }
        let offset_slot = samples.equations.schedule(samples.precision, false).shear_offset_slot();
        let shells = Shells::new(geometry, axes, offset_slot).map_err(|error| error.at_key(KEY))?;
        Ok(Self { schedule: OutputInterval::new(steps, time), shells, count })
    }

    pub(super) fn table(self) -> Table {
        let axes: Vec<_> = (0..3).filter(|&axis| self.shells.axes[axis]).map(|axis| AXES[axis]).collect();
        self.schedule.table().into_iter().chain([("axes".into(), axes.into())]).collect()
    }
}
