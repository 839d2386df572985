//! `fix nvt`, `nph` and `npt`: Nose-Hoover chains and an isotropic barostat.

use super::{Style, ramp};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::computes::{Pressure, Temperature};
use crate::lammps::language::words::Words;
use crate::particles::{Bath, Fix, Group, NoseHoover};
use std::rc::Rc;

const KEYWORDS: [&str; 11] =
    ["temp", "iso", "tchain", "pchain", "drag", "mtk", "tloop", "ploop", "nreset", "couple", "dilate"];

struct Baths {
    group: Group,
    temperature: Option<Bath>,
    pressure: Option<Bath>,
}

pub fn define<const HOLDS_TEMPERATURE: bool, const HOLDS_PRESSURE: bool>(
    system: &mut System,
    id: &str,
    group: Group,
    words: &mut Words,
) -> Result<Rc<dyn Style>> {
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
    for ((keyword, is_needed), target) in
        [("temp", HOLDS_TEMPERATURE), ("iso", HOLDS_PRESSURE)].into_iter().zip(targets)
    {
        if is_needed != target.is_some() {
            return Err(Error::input(format!(
                "this style {} `{keyword}`",
                if is_needed { "needs" } else { "takes no" }
            )));
        }
    }
    if HOLDS_PRESSURE && system.periodic != [true; 3] {
        return Err(Error::input("a barostat needs `boundary p p p`"));
    }
    let thermometer = Temperature::of(if HOLDS_PRESSURE { Group::ALL } else { group });
    system.computes.insert(format!("{id}_temp"), Rc::new(thermometer));
    if HOLDS_PRESSURE {
        system.computes.insert(format!("{id}_press"), Rc::new(Pressure::new(Some(thermometer))));
    }
    let [temperature, pressure] = [0, 1].map(|n| targets[n].map(|target| Bath { target, length: lengths[n], drag }));
    Ok(Rc::new(Baths { group, temperature, pressure }))
}

impl Style for Baths {
    fn mover(&self, _: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(NoseHoover::new(self.group, self.temperature, self.pressure)))
    }

    fn is_barostat(&self) -> bool {
        self.pressure.is_some()
    }

    /// A thermostat takes up the heat of a drift, which then does no harm however long it goes on.
    /// A barostat on a group also stretches the atoms that it does not slow down.
    fn conserves_energy(&self) -> bool {
        let is_steady = |bath: &Bath| bath.target.start == bath.target.stop && bath.drag == 0.0;
        self.temperature.is_none()
            && self.pressure.iter().all(is_steady)
            && (self.pressure.is_none() || self.group == Group::ALL)
    }
}
