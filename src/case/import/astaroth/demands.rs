//! Keys that ask for physics which the file does not describe in full, or which this solver spells otherwise.
//!
//! Astaroth compiles its equations and its boundary conditions in, so a key only shows that they were wanted. Each such
//! key is refused until an override gives the key of the case that stands for it.

use super::syntax::{Configuration, Literal};
use crate::error::{Cause, Error, Result};
use crate::input::document::Document;
use toml::Value;

/// A `key` of the case that `--set` must give. If it does not, the import fails with the `message`.
#[derive(Clone, Debug)]
pub struct Demand {
    key: String,
    /// The key's value and place before any override.
    as_imported: Option<(Value, String)>,
    message: String,
}

/// Physics that a key of Astaroth may ask for.
struct Hint {
    /// Parts of the names of such keys, in lower case.
    words: &'static [&'static str],
    what: &'static str,
    /// The key of the case that gives it, and an example of its value.
    key: &'static str,
    example: &'static str,
}

/// The first hint that fits a key counts.
#[rustfmt::skip]
const HINTS: [Hint; 13] = [
    Hint { words: &["bc_", "bound", "flux", "fbot", "2top", "_top", "bot_"], what: "a boundary condition", key: "boundary", example: "{z='wall'}" },
    Hint { words: &["grav", "m_star", "m_sink", "lsink", "switch_accretion"], what: "gravity", key: "mhd.gravity", example: "[0,0,-1]" },
    Hint { words: &["shear"], what: "shear", key: "mhd.shear", example: "-1.5" },
    Hint { words: &["omega", "rotat", "coriolis"], what: "rotation", key: "mhd.rotation", example: "[0,0,1]" },
    Hint { words: &["hyper"], what: "hyperdiffusion", key: "mhd.hyperdiffusion", example: "{velocity=1e-9}" },
    Hint { words: &["shock"], what: "shock viscosity", key: "mhd.shock_viscosity", example: "2" },
    Hint { words: &["b_ext", "bext", "imposed", "_b0"], what: "a uniform magnetic field", key: "mhd.imposed_field", example: "[0,0,0.1]" },
    Hint { words: &["hcond", "chi_", "kappa"], what: "heat conduction", key: "mhd.conductivity", example: "1e-3" },
    Hint { words: &["cool", "heat", "lumin"], what: "heating or cooling", key: "mhd.sources", example: "{cooling='0.01*rho^2'}" },
    Hint { words: &["entropy", "ltemperature"], what: "an energy equation", key: "mhd.entropy", example: "true" },
    Hint { words: &["cs20"], what: "a reference sound speed", key: "mhd.sound_speed", example: "0.3" },
    Hint { words: &["scalar"], what: "a passive scalar", key: "mhd.scalar", example: "true" },
    Hint { words: &["init_", "ampl_", "angl_", "lnrho_", "scaling_factor"], what: "an initial state", key: "initial", example: "{ux='0.1*sin(y)'}" },
];

/// Parts of the names of keys that ask for a grid or for physics which this solver lacks.
const UNSUPPORTED_GRIDS: [&str; 4] = ["coordinate_system", "nonequidistant", "lagrangian", "dimension_inactive"];
const UNSUPPORTED_PHYSICS: [&str; 5] = ["radiat", "hall_", "ambipolar", "alpha_effect", "diffrho"];

/// The switches of terms that this solver has on by default. For these, `False` asks for other physics.
const ALWAYS_ON: [&str; 4] = ["ac_lhydro", "ac_ldensity", "ac_lmagnetic", "ac_lupwind"];

/// The values that all of Astaroth's sample files carry for modules that it is shipped without.
const PLACEHOLDERS: [(&str, f64); 3] = [("ac_nu_shock", 1.0), ("ac_m_sink_msun", 1.0), ("ac_scaling_factor", 1.0)];

/// Whether a value asks for nothing: 0, false, or a word for the usual choice.
pub fn is_neutral(text: &str) -> bool {
    let mut items = text.trim_matches(['{', '}', '[', ']']).split(',').map(str::trim);
    items.all(|item| {
        let is_usual = ["periodic", "cartesian"].iter().any(|word| item.to_lowercase().contains(word));
        is_usual || f64::parse(item) == Some(0.0) || bool::parse(item) == Some(false)
    })
}

impl Demand {
    /// A demand that the setting at `place` makes for the case's `key`. The `advice` is the message if it is not met.
    pub fn new(document: &Document, key: &str, place: &str, advice: &str) -> Self {
        Self { key: key.into(), as_imported: value_and_place(document, key), message: format!("{place}: {advice}") }
    }

    /// Takes the remaining `settings` that ask for physics, and gives their demands.
    pub fn of_remaining(settings: &mut Configuration, document: &Document) -> Result<Vec<Self>> {
        let mut demands = Vec::new();
        for name in settings.remaining() {
            // `topology`, which is about the ranks, must not match the hint `_top`.
            let lower = name.to_lowercase().replace("topology", "");
            let is_named = |words: &[&str]| words.iter().any(|word| lower.contains(word));
            let hint = HINTS.iter().find(|hint| is_named(hint.words));
            let is_on = ALWAYS_ON.contains(&lower.split("__mod__").next().unwrap_or_default());
            if hint.is_none() && !is_named(&UNSUPPORTED_GRIDS) && !is_named(&UNSUPPORTED_PHYSICS) && !is_on {
                continue;
            }
            let setting = settings.take::<String>(&name)?.expect("the key is among the remaining ones");
            // Astaroth's shock viscosity is for forced turbulence, so with forcing its placeholder may be meant.
            let may_be_meant = lower == "ac_nu_shock" && has_real_forcing(document);
            let is_placeholder = f64::parse(&setting.value).is_some_and(|x| PLACEHOLDERS.contains(&(&lower, x)));
            if (is_placeholder && !may_be_meant) || is_neutral(&setting.value) != is_on {
                continue;
            }
            if is_on {
                let advice = "this switches a term off; remove the line, and for a term that can be left out add \
                              --set mhd.magnetic=false or --set mhd.upwind=false";
                return Err(Error::input(advice).at_place(setting.place));
            }
            let Some(Hint { what, key, example, .. }) = hint else {
                let advice = "this solver has no such physics or grid; remove the line to run without it";
                return Err(Error::new(Cause::Unsupported, advice).at_place(setting.place));
            };
            let advice = format!(
                "this asks for {what}, which the file does not describe in full; give it with --set, as in \
                 --set \"{key}={example}\", or remove the line to run without it"
            );
            demands.push(Self::new(document, key, &setting.place, &advice));
        }
        Ok(demands)
    }

    /// Fails with a line for each of the `demands` that no override has met.
    pub fn check_all(demands: &[Self], document: &Document) -> Result<()> {
        let is_unmet =
            |demand: &&Self| value_and_place(document, &demand.key).is_none_or(|now| Some(now) == demand.as_imported);
        let unmet: Vec<_> = demands.iter().filter(is_unmet).map(|demand| demand.message.as_str()).collect();
        if unmet.is_empty() { Ok(()) } else { Err(Error::input(unmet.join("\n"))) }
    }
}

fn has_real_forcing(document: &Document) -> bool {
    let magnitude = value_and_place(document, "mhd.forcing.magnitude").and_then(|(value, _)| value.as_float());
    magnitude.is_some_and(|magnitude| magnitude.abs() > super::PLACEHOLDER_MAGNITUDE)
}

fn value_and_place(document: &Document, key: &str) -> Option<(Value, String)> {
    let mut names = key.split('.');
    let outermost = document.table.get(names.next()?)?;
    Some((names.try_fold(outermost, |table, name| table.get(name))?.clone(), document.place(key).into()))
}
