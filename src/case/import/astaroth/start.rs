//! The initial state of an Astaroth configuration, on the grid that the overrides leave.

use crate::error::Result;
use crate::grid::GridGeometry;
use crate::input::document::{Document, constants, section};
use crate::input::grid;
use crate::math::formula::AXES;
use crate::math::formula::number::with_constants;

/// The width of the initial Gaussian, as a share of the box's shortest side.
const WIDTH: f64 = 0.1;
/// The size of the initial magnetic noise.
const SEED_FIELD: f64 = 1e-4;
/// The noise of Astaroth's random starts.
const NOISE: &str = "1e-10 * noise()";

/// The constants of the outflow that follow from the grid.
pub const SCALES: [&str; 2] = ["constants.width", "constants.ampl_aa"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// A Gaussian outflow and density bump in the middle of the box, and magnetic noise.
    Outflow,
    /// Noise in every field.
    Random,
    RandomPotential,
}

impl Start {
    /// The start that a value of `AC_init_type` names, or `None` for those of Astaroth's that this solver lacks.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_uppercase().as_str() {
            "INIT_TYPE_GAUSSIAN_RADIAL_EXPL" => Some(Self::Outflow),
            "INIT_TYPE_RANDOM" | "0" => Some(Self::Random),
            "INIT_TYPE_AA_RANDOM" => Some(Self::RandomPotential),
            _ => None,
        }
    }

    /// Gives a formula to each field that has none, unless an override has replaced `[initial]` or named another run.
    pub fn fill_in(self, document: &mut Document) -> Result<()> {
        // A bad grid is refused later, by its own key.
        let Ok(geometry) = geometry(document) else { return Ok(()) };
        let has_entropy = section(document, "mhd")?.get("entropy").is_some_and(|on| on.as_bool() == Some(true));
        let noisy = |fields: &[&str]| fields.iter().map(|&field| (field.into(), NOISE.into())).collect();
        let formulas = match self {
            Self::Outflow => outflow(&geometry, document)?,
            Self::Random => noisy(&["lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss"][..7 + usize::from(has_entropy)]),
            Self::RandomPotential => noisy(&["ax", "ay", "az"]),
        };
        let given = section(document, "initial")?;
        if !is_implied(document, "initial") || given.contains_key("from") {
            return Ok(());
        }
        let mut missing = formulas.into_iter().filter(|(field, _)| !given.contains_key(field));
        missing.try_for_each(|(field, formula)| document.imply(&format!("initial.{field}"), formula))
    }
}

fn is_implied(document: &Document, key: &str) -> bool {
    document.place(key) == document.label
}

fn geometry(document: &Document) -> Result<GridGeometry> {
    with_constants(&constants(section(document, "constants")?)?, || {
        let faces = grid::faces(section(document, "boundary")?)?;
        grid::geometry(section(document, "grid")?, &faces).map(|(geometry, _)| geometry)
    })
}

/// Sets the [`SCALES`], and gives each field with its formula.
fn outflow(geometry: &GridGeometry, document: &mut Document) -> Result<Vec<(String, String)>> {
    let axes: Vec<_> = (0..3).filter(|&axis| geometry.active()[axis]).collect();
    // Each point stands for one cell of the box, between walls too.
    let has_size = section(document, "grid")?.contains_key("size");
    let cell = |axis: usize| match has_size && geometry.ends.bounded[axis] {
        true => geometry.length(axis) / geometry.points[axis] as f64,
        false => geometry.spacing[axis],
    };
    let length = |axis: usize| geometry.points[axis] as f64 * cell(axis);
    let least = |of: &dyn Fn(usize) -> f64| axes.iter().map(|&axis| of(axis)).fold(f64::INFINITY, f64::min);
    for (key, value) in SCALES.into_iter().zip([WIDTH * least(&length), SEED_FIELD * least(&cell)]) {
        if is_implied(document, key) {
            document.imply(key, value)?;
        }
    }

    let offset = |axis: usize| format!("({} - {:?})", AXES[axis], geometry.origin[axis] + length(axis) / 2.0);
    let squares: Vec<_> = axes.iter().map(|&axis| offset(axis) + "^2").collect();
    let bell = format!("exp(-({}) / (2 * width^2))", squares.join(" + "));
    // r exp(1/2 - r^2 / 2) peaks at 1, where r = 1.
    let velocity =
        |&axis: &usize| (format!("u{}", AXES[axis]), format!("ampl_uu * exp(0.5) * {} / width * {bell}", offset(axis)));
    let potential = AXES.map(|axis| (format!("a{axis}"), "ampl_aa * noise()".to_owned()));
    let density = ("lnrho".to_owned(), format!("ampl_lnrho * {bell}"));
    Ok([density].into_iter().chain(axes.iter().map(velocity)).chain(potential).collect())
}
