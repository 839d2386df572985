//! Lowers an `astaroth.conf` to the keys of a case file.

mod syntax;

use super::document::Document;
use crate::error::{Error, Result};
use crate::math::formula::AXES;
use syntax::{Setting, Settings};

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

/// The width of the initial Gaussian, as a share of the box's shortest side.
const WIDTH: f64 = 0.1;
/// The size of the initial magnetic noise.
const SEED_FIELD: f64 = 1e-4;

struct Lowering<'a> {
    settings: Settings,
    document: &'a mut Document,
}

pub fn lower(text: &str, document: &mut Document) -> Result<()> {
    let mut lowering = Lowering { settings: Settings::parse(text, &document.label)?, document };
    lowering.refuse_unsupported()?;
    lowering.physics()?;
    lowering.boundaries()?;
    let (points, spacing) = lowering.grid()?;
    lowering.start(points, spacing)?;
    lowering.times()?;
    lowering.document.warnings.extend(lowering.settings.warning());
    Ok(())
}

impl Lowering<'_> {
    /// Copies those of the numbers that are `meaningful`.
    fn copy(&mut self, keys: &[(&str, &str)], meaningful: fn(f64) -> bool) -> Result<()> {
        for (theirs, ours) in keys {
            if let Some(Setting { value, place }) = self.settings.take(theirs)?.filter(|found| meaningful(found.value))
            {
                self.document.insert(ours, value.into(), place)?;
            }
        }
        Ok(())
    }

    fn refuse_unsupported(&mut self) -> Result<()> {
        match self.settings.take::<f64>("AC_start_step")?.filter(|step| step.value != 0.0) {
            Some(step) => Err(Error::input("a restart from Astaroth's snapshots is not supported").at(step.place)),
            None => Ok(()),
        }
    }

    /// The file has neither the conditions on a wall nor the rate of shear, so those are left to `--set`.
    fn boundaries(&mut self) -> Result<()> {
        if let Some(Setting { value, place }) = self.settings.take::<[bool; 3]>("AC_periodic_grid")? {
            for (axis, _) in AXES.into_iter().zip(value).filter(|(_, is_periodic)| !is_periodic) {
                self.document.insert(&format!("boundary.{axis}"), "wall".into(), place.clone())?;
                self.document.warnings.push(format!(
                    "{place}: the file does not say what bounds {axis}, so it has stress-free, conducting, insulating \
                     walls unless --set boundary.{axis} gives others"
                ));
            }
        }
        match self.settings.take::<bool>("AC_shear")? {
            Some(Setting { value: true, place }) => self.document.insert("mhd.shear", true.into(), place),
            _ => Ok(()),
        }
    }

    /// The switches are those that Astaroth is compiled with as shipped.
    fn physics(&mut self) -> Result<()> {
        self.document.imply("physics", "mhd")?;
        for (switch, on) in [("mhd.entropy", false), ("mhd.upwind", true), ("mhd.magnetic", true)] {
            self.document.imply(switch, on)?;
        }
        self.copy(&COEFFICIENTS, |_| true)?;
        if let Some(Setting { value: true, place }) = self.settings.take("AC_lforcing")? {
            self.document.insert("mhd.forcing.convention", "astaroth".into(), place)?;
            self.copy(&FORCING, |_| true)?;
            self.copy(&FORCING_PERIODS, is_interval)?;
        }
        Ok(())
    }

    /// One key with three numbers, or else the three keys of 2019 that add an axis to `prefix`.
    fn triple(&mut self, key: &str, prefix: &str) -> Result<Option<Setting<[f64; 3]>>> {
        if let Some(triple) = self.settings.take(key)? {
            return Ok(Some(triple));
        }
        let keys = AXES.map(|axis| format!("{prefix}{axis}"));
        let [x, y, z] = keys.each_ref().map(|key| self.settings.take::<f64>(key));
        match [x?, y?, z?] {
            [Some(x), Some(y), Some(z)] => {
                let place = format!("{}, {}, {}", x.place, keys[1], keys[2]);
                Ok(Some(Setting { value: [x.value, y.value, z.value], place }))
            }
            [None, None, None] => Ok(None),
            some => {
                let missing = &keys[some.iter().position(Option::is_none).unwrap_or_default()];
                Err(self.missing(missing))
            }
        }
    }

    fn missing(&self, keys: &str) -> Error {
        Error::input(format!("{keys} is missing")).at(&self.document.label)
    }

    /// Gives the points and the spacing.
    fn grid(&mut self) -> Result<([f64; 3], [f64; 3])> {
        let points =
            self.triple("AC_ngrid", "AC_n")?.ok_or_else(|| self.missing("AC_ngrid (or AC_nx, AC_ny, AC_nz)"))?;
        let (key, spacing, given) = match self.triple("AC_ds", "AC_ds")? {
            Some(spacing) => ("grid.spacing", spacing.value, spacing),
            None => {
                let size = self.settings.take::<[f64; 3]>("AC_len")?.ok_or_else(|| self.missing("AC_ds or AC_len"))?;
                ("grid.size", [0, 1, 2].map(|axis| size.value[axis] / points.value[axis]), size)
            }
        };
        self.document.insert("grid.points", points.value.to_vec().into(), points.place)?;
        self.document.insert(key, given.value.to_vec().into(), given.place)?;
        Ok((points.value, spacing))
    }

    /// A Gaussian outflow and density bump in the middle of the box, and magnetic noise.
    fn start(&mut self, points: [f64; 3], spacing: [f64; 3]) -> Result<()> {
        let axes: Vec<_> = (0..3).filter(|&axis| points[axis] > 1.0).collect();
        let length = |axis: usize| points[axis] * spacing[axis];
        if axes.is_empty() || !axes.iter().all(|&axis| length(axis).is_normal()) {
            // The grid is refused later, by its own key.
            return Ok(());
        }
        let least = |of: &dyn Fn(usize) -> f64| axes.iter().map(|&axis| of(axis)).fold(f64::INFINITY, f64::min);
        AMPLITUDES.iter().try_for_each(|(_, ours)| self.document.imply(ours, 0.0))?;
        self.copy(&AMPLITUDES, |_| true)?;
        self.document.imply("constants.width", WIDTH * least(&length))?;
        self.document.imply("constants.ampl_aa", SEED_FIELD * least(&|axis| spacing[axis]))?;

        let offset = |axis: usize| format!("({} - {:?})", AXES[axis], length(axis) / 2.0);
        let squares: Vec<_> = axes.iter().map(|&axis| offset(axis) + "^2").collect();
        let bell = format!("exp(-({}) / (2 * width^2))", squares.join(" + "));
        self.document.imply("initial.lnrho", format!("ampl_lnrho * {bell}"))?;
        for &axis in &axes {
            // r exp(1/2 - r^2 / 2) peaks at 1, where r = 1.
            let outflow = format!("ampl_uu * exp(0.5) * {} / width * {bell}", offset(axis));
            self.document.imply(&format!("initial.u{}", AXES[axis]), outflow)?;
        }
        AXES.iter().try_for_each(|axis| self.document.imply(&format!("initial.a{axis}"), "ampl_aa * noise()"))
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
