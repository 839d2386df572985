//! The pair styles that are made of a Lennard-Jones term, a Coulomb term, or both.

use super::{PairOption, PairStyle, TypePairs};
use crate::error::{Result, require};
use crate::forcefield::pair::{Coulomb, LjCoulomb, LjCoulombTerm, PairCoefficients};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::lammps::styles::force_field::check_types;
use crate::particles::ForceTerm;

/// The memory that the coefficients of one pair of types take on each rank, with the copies that dry runs make.
const BYTES_PER_PAIR: usize = 512;

/// A Coulomb term that ends at its cutoff, and the real-space part of an Ewald sum. `pair_style` sets the cutoffs.
pub const COUL_CUT: Coulomb = Coulomb { cutoff: 0.0, long: false };
pub const COUL_LONG: Coulomb = Coulomb { cutoff: 0.0, long: true };

pub fn lennard_jones(coulomb: Option<Coulomb>) -> Box<dyn PairStyle> {
    Box::new(LjCoulomb { lj_cutoff: Some(0.0), coulomb, ..LjCoulomb::default() })
}

pub fn coulomb(coulomb: Coulomb) -> Box<dyn PairStyle> {
    Box::new(LjCoulomb { coulomb: Some(coulomb), ..LjCoulomb::default() })
}

fn optional_cutoff(words: &mut Words) -> Result<Option<f64>> {
    words.peek().is_some().then(|| words.non_negative("the cutoff")).transpose()
}

impl PairStyle for LjCoulomb {
    /// Reads the default cutoffs, which also replace those that `pair_coeff` has given to single pairs.
    fn read_settings(&mut self, words: &mut Words) -> Result<()> {
        let first = words.positive("the cutoff")?;
        self.lj_cutoff = self.lj_cutoff.and(Some(first));
        if let Some(coulomb) = &mut self.coulomb {
            coulomb.cutoff = if self.lj_cutoff.is_some() { optional_cutoff(words)?.unwrap_or(first) } else { first };
        }
        self.given.values_mut().for_each(|given| (given.lj_cutoff, given.coulomb_cutoff) = (None, None));
        Ok(())
    }

    fn read_coefficients(&mut self, system: &mut System, pairs: &TypePairs, words: &mut Words) -> Result<()> {
        let types = system.atoms.host()?.types();
        let new = pairs.iter().count().min((types * (types + 1) / 2).saturating_sub(self.given.len()));
        let bytes = (new * BYTES_PER_PAIR * system.comm.size()) as f64;
        let checked = system.atoms.check_memory(format_args!("{new} pairs of types"), bytes);
        checked.map_err(|error| error.followed_by("; give like pairs only, to be mixed"))?;
        let mut given = PairCoefficients::default();
        if self.lj_cutoff.is_some() {
            (given.epsilon, given.sigma) = (words.number("epsilon")?, words.non_negative("sigma")?);
            given.lj_cutoff = optional_cutoff(words)?;
        }
        if self.coulomb.is_some_and(|coulomb| !coulomb.long) {
            given.coulomb_cutoff = optional_cutoff(words)?.or(given.lj_cutoff);
        }
        self.given.extend(pairs.iter().map(|pair| (pair, given)));
        Ok(())
    }

    fn modify(&mut self, option: PairOption) {
        match option {
            PairOption::Mix(rule) => self.mixing = rule,
            PairOption::Shift(shift) => self.shift = shift,
            PairOption::Tail(tail) => self.tail = tail,
        }
    }

    fn check(&self, types: usize) -> Result<()> {
        check_types("pair", types, &|number| self.between(number, number).is_some())?;
        require(!(self.shift && self.tail), "pair_modify cannot have both `shift yes` and `tail yes`")
    }

    fn cutoff(&self) -> f64 {
        let given = self.given.keys().filter_map(|&[a, b]| self.between(a, b));
        given.flat_map(|given| [given.lj_cutoff, given.coulomb_cutoff]).flatten().fold(0.0, f64::max)
    }

    fn coulomb(&self) -> Option<Coulomb> {
        self.coulomb
    }

    fn data_row(&self, a: usize, b: usize, with_cutoffs: bool) -> Option<String> {
        let pair = self.lj_cutoff.and(self.between(a, b))?;
        let coulomb_cutoff = pair.coulomb_cutoff.filter(|_| self.coulomb.is_some_and(|coulomb| !coulomb.long));
        let cutoffs = [pair.lj_cutoff, coulomb_cutoff].into_iter().flatten().filter(|_| with_cutoffs);
        Some(cutoffs.fold(format!("{} {}", pair.epsilon, pair.sigma), |row, cutoff| format!("{row} {cutoff}")))
    }

    fn term(&self, dielectric: f64, splitting: Option<f64>) -> Box<dyn ForceTerm + '_> {
        Box::new(LjCoulombTerm { law: self, dielectric, splitting })
    }

    fn cloned(&self) -> Box<dyn PairStyle> {
        Box::new(self.clone())
    }
}
