//! Translates an `astaroth.conf` into the keys of a case file.

mod demands;
mod start;
mod syntax;

use crate::error::{Cause, Error, Result};
use crate::input::document::{Deferred, Document};
use crate::math::formula::AXES;
use demands::{Demand, is_neutral};
use start::Start;
use syntax::{ConfValue, Configuration};
use toml::Table;

const COEFFICIENTS: [(&str, &str); 11] = [
    ("AC_cs_sound", "mhd.sound_speed"),
    ("AC_gamma", "mhd.gamma"),
    ("AC_cp_sound", "mhd.cp"),
    ("AC_lnrho0", "mhd.lnrho0"),
    ("AC_lnT0", "mhd.lnT0"),
    ("AC_mu0", "mhd.mu0"),
    ("AC_nu_visc", "mhd.viscosity"),
    ("AC_zeta", "mhd.bulk_viscosity"),
    ("AC_eta", "mhd.resistivity"),
    ("AC_K_heatcond", "mhd.conductivity"),
    ("AC_cdt", "time.cfl"),
];

const FORCING: [(&str, &str); 5] = [
    ("AC_forcing_magnitude", "mhd.forcing.magnitude"),
    ("AC_relhel", "mhd.forcing.helicity"),
    ("AC_kmin", "mhd.forcing.kmin"),
    ("AC_kmax", "mhd.forcing.kmax"),
    ("AC_switch_forcing", "mhd.forcing.start"),
];

const FORCING_PERIODS: [(&str, &str); 2] =
    [("AC_forcing_period_steps", "mhd.forcing.hold.steps"), ("AC_forcing_period_t", "mhd.forcing.hold.time")];

const INTERVALS: [(&str, &str); 4] = [
    ("AC_max_time", "time.end"),
    ("AC_save_steps", "output.series.steps"),
    ("AC_bin_steps", "output.snapshots.steps"),
    ("AC_bin_save_t", "output.snapshots.time"),
];

const AMPLITUDES: [(&str, &str); 2] = [("AC_ampl_uu", "constants.ampl_uu"), ("AC_ampl_lnrho", "constants.ampl_lnrho")];

/// The forcing magnitude in Astaroth's sample files that have no forcing.
const PLACEHOLDER_MAGNITUDE: f64 = 1e-5;

/// The parts of a configuration that depend on the overrides.
#[derive(Clone, Debug, Default)]
struct OpenChoices {
    /// `None` if the file names a start that only an override can give.
    start: Option<Start>,
    demands: Vec<Demand>,
}

struct Importer<'a> {
    settings: Configuration,
    document: &'a mut Document,
    deferred: OpenChoices,
}

pub fn import(text: &str, document: &mut Document) -> Result<()> {
    let settings = Configuration::parse(text, &document.label)?;
    let mut importer = Importer { settings, document, deferred: OpenChoices::default() };
    if let Some(step) = importer.settings.take::<f64>("AC_start_step")?.filter(|step| step.value != 0.0) {
        let message = "a restart from Astaroth's snapshots is not supported";
        return Err(Error::new(Cause::Unsupported, message).at_place(step.place));
    }
    importer.physics()?;
    importer.forcing()?;
    importer.boundaries()?;
    importer.grid()?;
    importer.start()?;
    importer.times()?;
    let Importer { mut settings, document, mut deferred } = importer;
    deferred.demands.extend(Demand::of_remaining(&mut settings, document)?);
    document.warnings.extend(settings.warning());
    document.deferred = Some(std::sync::Arc::new(deferred));
    Ok(())
}

impl Deferred for OpenChoices {
    fn complete(&self, document: &mut Document) -> Result<()> {
        Demand::check_all(&self.demands, document)?;
        self.start.map_or(Ok(()), |start| start.fill_in(document)).map_err(|error| document.locate(error))
    }
}

impl Importer<'_> {
    /// Copies numbers from Astaroth's keys to ours, which are the pairs of `keys`, if they are `meaningful`.
    fn copy(&mut self, keys: &[(&str, &str)], meaningful: fn(f64) -> bool) -> Result<()> {
        for (theirs, ours) in keys {
            if let Some(found) = self.settings.take(theirs)?.filter(|found| meaningful(found.value)) {
                self.document.insert(ours, found.value.into(), found.place)?;
            }
        }
        Ok(())
    }

    /// Refuses the setting at `place` with this `advice`, unless an override gives the case's `key`.
    fn demand(&mut self, key: &str, place: &str, advice: &str) {
        self.deferred.demands.push(Demand::new(self.document, key, place, advice));
    }

    /// The file has neither the conditions on a wall nor the rate of shear, so those are left to `--set`.
    fn boundaries(&mut self) -> Result<()> {
        if let Some(ConfValue { value, place }) = self.settings.take::<[bool; 3]>("AC_periodic_grid")? {
            for (axis, _) in AXES.into_iter().zip(value).filter(|(_, is_periodic)| !is_periodic) {
                self.document.insert(&format!("boundary.{axis}"), "wall".into(), place.clone())?;
                self.document.warnings.push(format!(
                    "{place}: the file does not say what bounds {axis}, so it has stress-free, conducting, insulating \
                     walls unless --set boundary.{axis} gives others"
                ));
            }
        }
        for (axis, end) in AXES.into_iter().flat_map(|axis| [(axis, "bot"), (axis, "top")]) {
            let condition = self.settings.take::<String>(&format!("AC_bc_type_{end}_{axis}"))?;
            if let Some(ConfValue { value, place }) = condition.filter(|found| !is_neutral(&found.value)) {
                let advice = format!(
                    "{value:.40} treats all fields alike, which no wall does; give the conditions with --set, as in \
                     --set boundary.{axis}=wall for stress-free, conducting, insulating walls"
                );
                self.demand(&format!("boundary.{axis}"), &place, &advice);
            }
        }
        let shear = self.settings.take::<bool>("AC_shear")?.filter(|switch| switch.value);
        shear.map_or(Ok(()), |switch| self.document.insert("mhd.shear", true.into(), switch.place))
    }

    /// The switches are those that Astaroth is compiled with as shipped.
    fn physics(&mut self) -> Result<()> {
        self.document.imply("physics", "mhd")?;
        for (switch, on) in [("mhd.entropy", false), ("mhd.upwind", true), ("mhd.magnetic", true)] {
            self.document.imply(switch, on)?;
        }
        self.copy(&COEFFICIENTS, |_| true)
    }

    /// Before Astaroth had `AC_lforcing`, the switch was compiled in, so a file without it may be meant either way.
    fn forcing(&mut self) -> Result<()> {
        match self.settings.take("AC_lforcing")? {
            Some(ConfValue { value: true, place }) => {
                self.document.insert("mhd.forcing.convention", "astaroth".into(), place)?;
                self.copy(&FORCING, |_| true)?;
                self.copy(&FORCING_PERIODS, is_interval)
            }
            Some(_) => Ok(()),
            None => {
                let magnitude = self.settings.take::<f64>(FORCING[0].0)?;
                if let Some(found) = magnitude.filter(|found| ![0.0, PLACEHOLDER_MAGNITUDE].contains(&found.value)) {
                    let advice = "the file does not say whether forcing is on; add the line `AC_lforcing = True`, or \
                                  `AC_lforcing = False`";
                    self.demand("mhd.forcing", &found.place, advice);
                }
                let mut others = FORCING.iter().chain(&FORCING_PERIODS);
                others.try_for_each(|(theirs, _)| self.settings.take::<String>(theirs).map(drop))
            }
        }
    }

    /// Reads `key` with three numbers, or else the three keys of Astaroth's 2019 format, which add an axis to `prefix`.
    fn triple(&mut self, key: &str, prefix: &str) -> Result<Option<ConfValue<[f64; 3]>>> {
        if let Some(triple) = self.settings.take(key)? {
            return Ok(Some(triple));
        }
        let keys = AXES.map(|axis| format!("{prefix}{axis}"));
        let [x, y, z] = keys.each_ref().map(|key| self.settings.take::<f64>(key));
        match [x?, y?, z?] {
            [Some(x), Some(y), Some(z)] => {
                let place = format!("{}, {}, {}", x.place, keys[1], keys[2]);
                Ok(Some(ConfValue { value: [x.value, y.value, z.value], place }))
            }
            [None, None, None] => Ok(None),
            some => Err(self.missing(&keys[some.iter().position(Option::is_none).unwrap_or_default()])),
        }
    }

    fn missing(&self, keys: &str) -> Error {
        Error::new(Cause::Syntax, format!("{keys} is missing")).at_place(&self.document.label)
    }

    fn grid(&mut self) -> Result<()> {
        let points =
            self.triple("AC_ngrid", "AC_n")?.ok_or_else(|| self.missing("AC_ngrid (or AC_nx, AC_ny, AC_nz)"))?;
        let (key, given) = match self.triple("AC_ds", "AC_ds")? {
            Some(spacing) => ("grid.spacing", spacing),
            None => ("grid.size", self.settings.take("AC_len")?.ok_or_else(|| self.missing("AC_ds or AC_len"))?),
        };
        self.document.insert("grid.points", points.value.to_vec().into(), points.place)?;
        self.document.insert(key, given.value.to_vec().into(), given.place)
    }

    /// Chooses the start and declares its constants. Its formulas wait for the final grid.
    fn start(&mut self) -> Result<()> {
        self.document.imply("initial", Table::new())?;
        let named = self.settings.take::<String>("AC_init_type")?;
        self.deferred.start = named.as_ref().map_or(Some(Start::Outflow), |named| Start::named(&named.value));
        if let (Some(ConfValue { value, place }), None) = (named, self.deferred.start) {
            let advice = format!(
                "this solver lacks the start {value:.40}; give its fields with --set, as in --set 'initial.ux=0.1*sin(y)'"
            );
            self.demand("initial", &place, &advice);
        }
        if self.deferred.start != Some(Start::Outflow) {
            return AMPLITUDES.iter().try_for_each(|(theirs, _)| self.settings.take::<f64>(theirs).map(drop));
        }
        AMPLITUDES.iter().try_for_each(|(_, ours)| self.document.imply(ours, 0.0))?;
        self.copy(&AMPLITUDES, |_| true)?;
        start::SCALES.iter().try_for_each(|key| self.document.imply(key, 1.0))
    }

    fn times(&mut self) -> Result<()> {
        self.document.imply("time.land_on_end", false)?;
        self.copy(&[("AC_max_steps", "time.steps")], |steps| steps >= 0.0 && steps.is_finite())?;
        self.copy(&INTERVALS, is_interval)
    }
}

/// Astaroth switches an interval or a time limit off with a negative number, 0 or infinity.
fn is_interval(value: f64) -> bool {
    value > 0.0 && value.is_finite()
}
