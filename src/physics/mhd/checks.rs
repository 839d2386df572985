//! Refuses settings of MHD that contradict each other or the grid. Each error names the key at fault.

use super::Mhd;
use super::sources::POWERS;
use super::term_formula::{POSITION_AND_TIME, TermFormula};
use super::walls::WallFace;
use crate::domain::{Global, Region};
use crate::error::{Error, Result, suggestion};
use crate::grid::operators::RADIUS;
use crate::input::document::require;
use crate::math::formula::{AXES, syntax};

const MOST_DERIVED: usize = 100;
/// The most points at which a formula's values are checked.
const MOST_SAMPLES: f64 = 65536.0;
const LONGEST_NAME: usize = 64;
/// The names that files of streams and probes have besides those of the fields.
const RESERVED: [&str; 6] = ["x", "y", "z", "step", "time", "probe"];

impl Mhd {
    pub fn check(&self) -> Result<()> {
        let can_impose = self.switches.magnetic || !self.switches.imposed_field;
        require(can_impose, "mhd.imposed_field", "needs `magnetic = true`")?;
        self.check_shear()?;
        WallFace::all(self).try_for_each(|face| self.check_wall(face))?;
        self.check_names()?;
        let derived = self.settings.derived.iter().map(|(name, formula)| (format!("mhd.derived.{name}"), formula));
        let mut formulas = self.settings.formulas().into_iter().chain(derived);
        formulas.try_for_each(|(key, formula)| self.check_formula(&key, formula))?;
        self.check_gravity()?;
        WallFace::all(self).try_for_each(|face| self.check_wall_values(face))
    }

    fn check_shear(&self) -> Result<()> {
        let (Self { settings, geometry, .. }, key) = (self, "mhd.shear");
        if settings.shear.is_none() {
            return Ok(());
        }
        require(!geometry.ends.bounded[1], key, "its flow runs along y, which must be periodic")?;
        let has_room = !geometry.active()[1] || geometry.points[0] >= RADIUS;
        require(has_room, key, format_args!("a grid with a y axis needs at least {RADIUS} points along x"))?;
        let is_steady = settings.imposed_field.is_none_or(|field| field[0].0 == 0.0);
        require(is_steady, "mhd.imposed_field", "shear would wind up a field along x, so that part must be 0")
    }

    fn check_wall(&self, face: WallFace) -> Result<()> {
        let (Self { settings, geometry, switches, .. }, wall, axis) = (self, face.wall(self), AXES[face.axis]);
        let has_room = geometry.points[face.axis] > RADIUS;
        require(has_room, "grid.points", format_args!("between walls, {axis} needs more than {RADIUS}"))?;
        let key = |name: &str| face.key(name);
        for (name, _) in wall.formulas() {
            let (is_on, switch) = match name {
                "scalar" => (switches.scalar, "[mhd.scalar]"),
                _ => (switches.entropy, "mhd.entropy = true"),
            };
            require(is_on, &key(name), format_args!("needs {switch}"))?;
        }
        if wall.flux.is_some() {
            require(wall.temperature.is_none(), &key("flux"), "give either a temperature or a flux, not both")?;
            require(settings.conductivity.0 > 0.0, &key("flux"), "needs a positive mhd.conductivity to carry it")?;
        }
        Ok(())
    }

    fn check_wall_values(&self, face: WallFace) -> Result<()> {
        let layer = face.layer(&self.geometry) as i64;
        let points = self.geometry.region().along(face.axis, layer, layer + 1);
        face.wall(self).formulas().try_for_each(|(name, formula)| {
            let (rule, floor) = if name == "temperature" { ("positive", 0.0) } else { ("finite", f64::NEG_INFINITY) };
            self.check_values(formula, &points, rule, floor).map_err(|error| error.at_key(face.key(name)))
        })
    }

    /// Gravity across a wall is checked beyond the wall too, where the ghosts' hydrostatic balance uses it.
    fn check_gravity(&self) -> Result<()> {
        self.settings.gravity.iter().flatten().enumerate().try_for_each(|(axis, formula)| {
            let (depth, rule) = match self.geometry.ends.bounded[axis] {
                true => (RADIUS as i64, format!("finite, also up to {RADIUS} spacings beyond the walls")),
                false => (0, "finite".into()),
            };
            let points = self.geometry.region().along(axis, -depth, self.geometry.points[axis] as i64 + depth);
            let checked = self.check_values(formula, &points, &rule, f64::NEG_INFINITY);
            checked.map_err(|error| error.at_key(format_args!("mhd.gravity[{axis}]")))
        })
    }

    /// Checks that a formula is finite and above a `floor`, at evenly spread `points` that include the ends. `rule` is
    /// that condition in words. A formula that varies in time is not checked.
    fn check_values(&self, formula: &TermFormula, points: &Region<Global>, rule: &str, floor: f64) -> Result<()> {
        let uses = |name: &str| formula.names().any(|used| used == name);
        if uses("t") {
            return Ok(());
        }
        let axes: Vec<_> = (0..3).filter(|&axis| uses(AXES[axis])).collect();
        let most = MOST_SAMPLES.powf(1.0 / axes.len().max(1) as f64) as usize;
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let length = points.size()[axis];
            let count = if axes.contains(&axis) { length.min(most) } else { 1 };
            let index = |n: usize| points.start[axis] + (n * (length - 1) / (count - 1).max(1)) as i64;
            let (spacing, origin) = (self.geometry.spacing[axis], self.geometry.origin[axis]);
            (0..count).map(|n| (index(n) as f64).mul_add(spacing, origin)).collect::<Vec<_>>()
        });
        let lines = zs.iter().flat_map(|&z| ys.iter().map(move |&y| (y, z)));
        for place in lines.flat_map(|(y, z)| xs.iter().map(move |&x| [x, y, z])) {
            let value = formula.over(&|name| AXES.iter().position(|&axis| axis == name).map_or(0.0, |n| place[n]));
            if !(value.is_finite() && value > floor) {
                let named: Vec<_> = axes.iter().map(|&axis| format!("{} = {:.6}", AXES[axis], place[axis])).collect();
                let at = if named.is_empty() { String::new() } else { format!(" at {}", named.join(", ")) };
                return Err(Error::input(format!("must be {rule}, but is {value}{at}")));
            }
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        let Self { settings, switches, .. } = self;
        let mut known = switches.fields()[..switches.evolved()].to_vec();
        known.extend(POWERS.iter().filter(|_| switches.entropy).map(|power| power.0));
        for name in settings.sources.keys() {
            let nearest = suggestion(name, known.iter().copied());
            let cause = format_args!("unknown key{nearest} (with these switches there are {})", known.join(" "));
            require(known.contains(&name.as_str()), &format!("mhd.sources.{name}"), cause)?;
        }
        let is_within_limit = settings.derived.len() <= MOST_DERIVED;
        require(is_within_limit, "mhd.derived", format_args!("a case may have at most {MOST_DERIVED}"))?;
        let named = switches.named();
        for name in settings.derived.keys() {
            let key = &format!("mhd.derived.{name}");
            let rule = format_args!("a name has up to {LONGEST_NAME} letters, digits and `_`, and no digit first");
            require(syntax::is_name(name) && name.len() <= LONGEST_NAME, key, rule)?;
            let mut taken = named.iter().map(|(name, _)| name.as_str()).chain(RESERVED);
            require(!taken.any(|known| known.eq_ignore_ascii_case(name)), key, "this name is taken")?;
        }
        Ok(())
    }

    /// Only sources and derived fields may read fields, since the other formulas are evaluated among the ghosts too.
    fn check_formula(&self, key: &str, formula: &TermFormula) -> Result<()> {
        let named = self.switches.named();
        let reads_fields = key.starts_with("mhd.sources") || key.starts_with("mhd.derived");
        formula.names().filter(|name| !POSITION_AND_TIME.contains(name)).try_for_each(|name| {
            require(reads_fields, key, format_args!("may depend on x, y, z and t, but not on `{name}`"))?;
            require(named.iter().any(|(known, _)| known == name), key, format_args!("the switches leave `{name}` out"))
        })
    }
}
