//! What a key file says about dynamics and minimisation.

use super::record::KeywordLine;
use super::structure::Structure;
use super::unsupported::{self, Affected};
use super::vocabulary::SAVES;
use crate::error::{Error, Result};

/// A value, and the file and line that gave it.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyValue<T> {
    pub value: T,
    pub place: String,
}

/// The settings of a run. Words are in lower case, and times in picoseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunControl {
    pub integrator: Option<KeyValue<String>>,
    pub thermostat: Option<KeyValue<String>>,
    pub barostat: Option<KeyValue<String>>,
    pub tau_temperature: Option<f64>,
    pub tau_pressure: Option<f64>,
    /// The friction of stochastic dynamics, per picosecond.
    pub friction: Option<f64>,
    /// The isothermal compressibility, per atmosphere.
    pub compressibility: Option<f64>,
    pub random_seed: Option<u64>,
    /// The inner step of RESPA, in femtoseconds.
    pub respa_inner: Option<KeyValue<f64>>,
    /// Tinker-HP's inner step, `dshort`.
    pub short_step: Option<KeyValue<f64>>,
    /// The largest change of the volume in a trial of the Monte Carlo barostat, in cubic angstrom.
    pub volume_move: Option<f64>,
    /// The mean number of steps between trials.
    pub volume_trial: Option<u64>,
    /// What a volume trial moves: `molecular` or `atomic`.
    pub volume_scale: Option<KeyValue<String>>,
    /// `aniso`, `semi` or the keyword of a frozen axis, where the cell is to change its shape.
    pub pressure_shape: Option<KeyValue<String>>,
    /// Steps between removals of the overall motion, or 0 for none.
    pub remove_inertia: Option<u64>,
    pub most_iterations: Option<u64>,
    pub printout: Option<u64>,
    /// Whether `dcd-archive` asks for DCD in place of an `.arc` file.
    pub is_dcd: bool,
    /// Whether `no-coord` asks for no trajectory.
    pub omits_coordinates: bool,
    /// Whether `unwrap-coords` asks that molecules are not moved back into the cell.
    pub unwraps: bool,
    /// The error for any job that moves atoms, and the error for dynamics, if the key asks for an unsupported feature.
    pub refusal_of_motion: Option<Error>,
    pub refusal_of_dynamics: Option<Error>,
    /// Keywords that ask for further files, such as `save-velocity`.
    pub saves: Vec<KeyValue<String>>,
}

impl RunControl {
    pub(super) fn read(system: &Structure) -> Result<Self> {
        let keywords = system.keywords;
        let given = |record: &KeywordLine, value: &str| KeyValue { value: value.to_lowercase(), place: record.place() };
        let named =
            |word| keywords.last(word).map(|record| Ok(given(record, record.values().word("a name")?))).transpose();
        let flagged = |word, value| keywords.last(word).map(|record| given(record, value));
        let count = |word, least| keywords.whole(word, least..=i64::MAX as u64);
        let shape = named("pressure")?.filter(|shape: &KeyValue<String>| !shape.value.starts_with("iso"));
        let shape_flag = flagged("aniso-pressure", "aniso").or(flagged("semiiso-pressure", "semi"));
        let frozen_axis =
            ["freeze-a-axis", "freeze-b-axis", "freeze-c-axis"].into_iter().find_map(|word| flagged(word, word));
        let placed = |word| -> Result<_> {
            let found = keywords.positive(word)?.zip(keywords.last(word));
            Ok(found.map(|(value, record)| KeyValue { value, place: record.place() }))
        };
        let order = |word| keywords.last(word).map(KeywordLine::order);
        // The neighbour lists have a skin of their own, so this is only checked.
        keywords.not_negative("list-buffer")?;
        Ok(Self {
            integrator: named("integrator")?,
            thermostat: named("thermostat")?,
            barostat: named("barostat")?,
            tau_temperature: keywords.positive("tau-temperature")?,
            tau_pressure: keywords.positive("tau-pressure")?,
            friction: keywords.not_negative("friction")?,
            compressibility: keywords.positive("compress")?,
            random_seed: keywords.whole("randomseed", 0..=u64::MAX)?,
            respa_inner: placed("respa-inner")?,
            short_step: placed("dshort")?,
            volume_move: keywords.positive("volume-move")?,
            volume_trial: count("volume-trial", 1)?,
            volume_scale: named("volume-scale")?,
            pressure_shape: shape_flag.or(shape).or(frozen_axis),
            remove_inertia: count("remove-inertia", 0)?,
            most_iterations: count("maxiter", 0)?,
            printout: count("printout", 0)?,
            is_dcd: order("dcd-archive") > order("archive"),
            omits_coordinates: keywords.has("no-coord"),
            unwraps: keywords.has("unwrap-coords"),
            refusal_of_motion: unsupported::refusal(system, Affected::Motion),
            refusal_of_dynamics: unsupported::refusal(system, Affected::Dynamics),
            saves: SAVES.split(' ').filter_map(|word| flagged(word, word)).collect(),
        })
    }
}
