//! `fix nvt`, `nph` and `npt`: Nose-Hoover chains and an isotropic barostat.

use super::{FixStyle, StyleContext, Words, ramp};
use crate::error::{Error, Result, require};
use crate::lammps::styles::compute::{Pressure, Temperature};
use crate::particles::{Fix, Group, NoseHoover, NoseHooverBath};

const KEYWORDS: [&str; 11] =
    ["temp", "iso", "tchain", "pchain", "drag", "mtk", "tloop", "ploop", "nreset", "couple", "dilate"];

struct Baths {
    group: Group,
    temperature: Option<NoseHooverBath>,
    pressure: Option<NoseHooverBath>,
}

/// `controls` says whether the style has a thermostat, and whether it has a barostat.
pub fn define(context: &mut StyleContext, words: &mut Words, controls: [bool; 2]) -> Result<Box<dyn FixStyle>> {
    let (mut targets, mut lengths, mut drag) = ([None; 2], [3; 2], 0.0);
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        match keyword {
            "temp" => targets[0] = Some(ramp(words, "temperature", Words::positive)?),
            "iso" => targets[1] = Some(ramp(words, "pressure", Words::number)?),
            "tchain" => lengths[0] = words.integer("the length of the chain", 1..=100)? as usize,
            "pchain" => lengths[1] = words.integer("the length of the chain", 0..=100)? as usize,
            "drag" => drag = words.non_negative("the drag")?,
            "mtk" => words.only(keyword, true)?,
            "nreset" => drop(words.one_of("the interval of resets", &["0"])?),
            "couple" => drop(words.one_of("the coupling", &["xyz"])?),
            "dilate" => drop(words.one_of("the dilated group", &["all"])?),
            _ => drop(words.one_of("the number of loops", &["1"])?),
        }
    }
    if let Some(n) = (0..2).find(|&n| controls[n] != targets[n].is_some()) {
        let verb = if controls[n] { "needs" } else { "takes no" };
        return Err(Error::input(format!("this style {verb} `{}`", KEYWORDS[n])));
    }
    let [temperature, pressure] =
        [0, 1].map(|n| targets[n].map(|target| NoseHooverBath { target, length: lengths[n], drag }));
    require(pressure.is_none() || context.setup().periodic == [true; 3], "a barostat needs `boundary p p p`")?;
    let thermometer = Temperature { group: if pressure.is_some() { Group::ALL } else { context.group } };
    context.add_compute("temp", Box::new(thermometer));
    if pressure.is_some() {
        context.add_compute("press", Box::new(Pressure::total(thermometer)));
    }
    Ok(Box::new(Baths { group: context.group, temperature, pressure }))
}

impl FixStyle for Baths {
    fn on_devices(&self, _: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(NoseHoover::new(self.group, self.temperature, self.pressure)))
    }

    fn is_barostat(&self) -> bool {
        self.pressure.is_some()
    }

    /// A thermostat absorbs the heat of any drift, which then does no harm, so its energy is not watched.
    /// A barostat on a group also stretches the other atoms without slowing them down, which does work.
    fn conserves_energy(&self) -> bool {
        let is_steady = |bath: &NoseHooverBath| bath.target.start == bath.target.stop && bath.drag == 0.0;
        self.temperature.is_none() && self.pressure.iter().all(|bath| is_steady(bath) && self.group == Group::ALL)
    }
}
