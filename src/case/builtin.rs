//! The cases of `launch/cases`, embedded in the program.

use super::CaseSource;
use crate::error::{Error, Result, suggestion};

pub struct Builtin {
    pub name: &'static str,
    pub summary: &'static str,
    pub text: &'static str,
}

macro_rules! embedded {
    ($name:literal, $summary:literal) => {
        Builtin { name: $name, summary: $summary, text: include_str!(concat!("../../launch/cases/", $name, ".toml")) }
    };
}

pub const BUILTINS: &[Builtin] = &[
    embedded!("alfven-wave", "a circularly polarised Alfven wave, which is an exact solution (3D)"),
    embedded!("orszag-tang", "the Orszag-Tang vortex, with shocks and current sheets (2D)"),
    embedded!("dynamo", "helically forced turbulence that amplifies a weak magnetic field (3D)"),
    embedded!("blast", "a blast wave in a magnetised gas (3D)"),
    embedded!("helical-dynamo", "a forced dynamo that builds a field as large as the box, with spectra (3D)"),
    embedded!("convection", "convection in a polytropic layer between walls, with plane averages (3D)"),
    embedded!("mri", "the magnetorotational instability in a shearing box (3D)"),
    embedded!("shock-tube", "a magnetised shock tube with shock viscosity, which has an exact solution (1D)"),
    embedded!("heat", "custom equations: heat that spreads into a plate from a heated wall (2D)"),
    embedded!("burgers", "custom equations: Burgers' equation, in which a sine steepens into a shock (1D)"),
    embedded!("gray-scott", "custom equations: spots that divide in the Gray-Scott reaction (2D)"),
    embedded!("shallow-water", "custom equations: a wave in a basin with a shoal (2D)"),
    embedded!("cahn-hilliard", "custom equations: a mixture that separates into two phases (2D)"),
    embedded!("mhd-custom", "custom equations: compressible MHD, typed as formulas (3D)"),
    embedded!("wave-pulse", "a pulse that echoes between mirror walls for a million steps (2D)"),
    embedded!("seismic-shot", "a source and a line of receivers over three layers, under a free surface (3D)"),
    embedded!("sod", "compressible flow: Sod's shock tube (1D)"),
    embedded!("shu-osher", "compressible flow: a shock that runs into waves of density (1D)"),
    embedded!("isentropic-vortex", "compressible flow: a drifting vortex, which is an exact solution (2D)"),
    embedded!("double-mach", "compressible flow: the double Mach reflection of a strong shock (2D)"),
    embedded!("taylor-green", "compressible flow: a vortex that breaks down into turbulence (3D)"),
    embedded!("channel", "compressible flow: a turbulent channel at Mach 1.7, on a stretched grid (3D)"),
    embedded!("shock-boundary-layer", "compressible flow: an oblique shock that separates a laminar layer (2D)"),
    embedded!("compression-ramp", "compressible flow: a laminar layer at Mach 3 before a ramp, on a curved grid (2D)"),
    embedded!("lj-melt", "molecular dynamics: a Lennard-Jones crystal that melts"),
    embedded!("glass", "molecular dynamics: the Kob-Andersen mixture, quenched into a glass"),
    embedded!("polymer-melt", "molecular dynamics: bead-spring chains in a Langevin bath"),
    embedded!("water", "molecular dynamics: flexible SPC/Fw water at 298 K and 1 atm, with a particle mesh"),
    embedded!("amoeba-water", "AMOEBA: polarizable water at 298 K and 1 atm"),
];

pub fn builtin(name: &str) -> Result<&'static Builtin> {
    BUILTINS.iter().find(|known| known.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let nearest = suggestion(name, BUILTINS.iter().map(|known| known.name));
        Error::input(format!("there is no built-in case `{name}`{nearest}"))
    })
}

impl Builtin {
    pub fn source(&self) -> CaseSource {
        CaseSource::text(self.name, self.text)
    }
}
