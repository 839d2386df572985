//! Keys that do not go together. Each error starts with the key at fault.

use super::Setup;
use super::formulas::{Formula, PLACE};
use super::sources::POWERS;
use super::walls::Face;
use crate::error::{Error, Result, suggestion};
use crate::grid::operators::RADIUS;
use crate::math::formula::{AXES, syntax};

const MOST_DERIVED: usize = 100;
const LONGEST_NAME: usize = 64;
/// What files of samples hold besides the fields.
const TAKEN: [&str; 6] = ["x", "y", "z", "step", "time", "probe"];

fn require(holds: bool, key: &str, cause: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::input(cause).at(key)) }
}

impl Setup {
    pub fn check(&self) -> Result<()> {
        require(self.terms.magnetic || !self.terms.imposed_field, "mhd.imposed_field", "needs `magnetic = true`")?;
        self.check_shear()?;
        Face::all(self).try_for_each(|face| self.check_wall(face))?;
        self.check_names()?;
        let derived = self.settings.derived.iter().map(|(name, own)| (format!("mhd.derived.{name}"), own));
        self.settings.formulas().into_iter().chain(derived).try_for_each(|(key, own)| self.check_formula(&key, own))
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

    fn check_wall(&self, face: Face) -> Result<()> {
        let (Self { settings, geometry, terms }, wall, axis) = (self, face.wall(self), AXES[face.axis]);
        let has_room = geometry.points[face.axis] > RADIUS;
        require(has_room, "grid.points", format_args!("between walls, {axis} needs more than {RADIUS}"))?;
        let key = |name: &str| format!("boundary.{axis}[{}].{name}", face.side);
        for (name, formula) in wall.formulas() {
            let (is_on, switch) =
                if name == "scalar" { (terms.scalar, "[mhd.scalar]") } else { (terms.entropy, "mhd.entropy = true") };
            require(is_on, &key(name), format_args!("needs {switch}"))?;
            let is_cold = name == "temperature" && formula.constant().is_some_and(|value| value <= 0.0);
            require(!is_cold, &key(name), "must be positive")?;
        }
        if wall.flux.is_some() {
            require(wall.temperature.is_none(), &key("flux"), "give either a temperature or a flux, not both")?;
            require(settings.conductivity.0 > 0.0, &key("flux"), "needs a positive mhd.conductivity to carry it")?;
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        let Self { settings, terms, .. } = self;
        let mut known = terms.fields()[..terms.evolved()].to_vec();
        known.extend(POWERS.iter().filter(|_| terms.entropy).map(|power| power.0));
        for name in settings.sources.keys() {
            let nearest = suggestion(name, known.iter().copied());
            let cause = format_args!("unknown key{nearest} (with these switches there are {})", known.join(" "));
            require(known.contains(&name.as_str()), &format!("mhd.sources.{name}"), cause)?;
        }
        let few = settings.derived.len() <= MOST_DERIVED;
        require(few, "mhd.derived", format_args!("a case may have at most {MOST_DERIVED}"))?;
        let named = terms.named();
        for name in settings.derived.keys() {
            let key = &format!("mhd.derived.{name}");
            let rule = format_args!("a name has up to {LONGEST_NAME} letters, digits and `_`, and no digit first");
            require(syntax::is_name(name) && name.len() <= LONGEST_NAME, key, rule)?;
            let mut taken = named.iter().map(|own| own.0.as_str()).chain(TAKEN);
            require(!taken.any(|own| own.eq_ignore_ascii_case(name)), key, "this name is taken")?;
        }
        Ok(())
    }

    /// Gravity and walls are also worked out among the ghosts, where they cannot read fields.
    fn check_formula(&self, key: &str, formula: &Formula) -> Result<()> {
        let (named, reads_fields) =
            (self.terms.named(), key.starts_with("mhd.sources") || key.starts_with("mhd.derived"));
        formula.names().filter(|name| !PLACE.contains(name)).try_for_each(|name| {
            require(reads_fields, key, format_args!("may depend on x, y, z and t, but not on `{name}`"))?;
            require(named.iter().any(|own| own.0 == name), key, format_args!("the switches leave `{name}` out"))
        })
    }
}
