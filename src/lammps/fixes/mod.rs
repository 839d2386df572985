//! Fixes. Each style is a file of its own, and a line of [`STYLES`].

mod average;
mod balance;
mod langevin;
mod momentum;
mod nose_hoover;
mod print;
mod verlet;

use super::commands::unsuffixed;
use super::language::words::Words;
use super::vocabulary::look_up;
use super::{System, Values};
use crate::error::{Error, Result};
use crate::particles::{self, Group, Ramp};
use std::rc::Rc;

/// Reads the arguments of the fix with this id and group.
type Definition = fn(&mut System, &str, Group, &mut Words) -> Result<Rc<dyn Style>>;

const STYLES: [(&str, Definition); 9] = [
    ("nve", verlet::define),
    ("langevin", langevin::define),
    ("nvt", nose_hoover::define::<true, false>),
    ("nph", nose_hoover::define::<false, true>),
    ("npt", nose_hoover::define::<true, true>),
    ("momentum", momentum::define),
    ("ave/time", average::define),
    ("print", print::define),
    ("balance", balance::define),
];

/// What a fix was told. What it has gathered since is a list of numbers, its `state`, which starts empty.
pub trait Style {
    /// What acts on the devices in each step. Its state is the fix's. Random forces are those of `noise_offset` steps
    /// later.
    fn mover(&self, _noise_offset: u64) -> Option<Box<dyn particles::Fix>> {
        None
    }

    /// That of its random forces.
    fn seed(&self) -> Option<u64> {
        None
    }

    /// Whether the energy of the atoms and of its reservoirs together must stay the same under it.
    fn conserves_energy(&self) -> bool {
        true
    }

    fn is_barostat(&self) -> bool {
        false
    }

    /// The first step from `step` on at which it must be called to `sample`.
    fn next_sample(&self, _state: &[f64], _step: u64) -> u64 {
        u64::MAX
    }

    /// Every rank calls this.
    fn sample(&self, _state: &mut Vec<f64>, _: &mut System) -> Result<()> {
        Ok(())
    }

    /// What `f_ID` stands for. `energy` is that of the reservoirs of its mover.
    fn values(&self, _state: &[f64], energy: f64) -> Values {
        Values::extensive(energy)
    }
}

#[derive(Clone)]
pub struct Fix {
    pub id: String,
    pub group: Group,
    /// The style and the number of its arguments. A state is of use only while they are the same.
    pub command: String,
    pub state: Vec<f64>,
    pub energy: f64,
    style: Rc<dyn Style>,
    moves: bool,
    /// That of the clock, as of the latest run.
    noise_offset: u64,
}

impl Fix {
    pub fn moves(&self) -> bool {
        self.moves
    }

    pub fn mover(&self) -> Option<Box<dyn particles::Fix>> {
        let mut mover = self.style.mover(self.noise_offset)?;
        // A barostat on a group can do without its last number, which not every checkpoint has. A chain of another
        // length differs by two for each thermostat, and starts afresh.
        if matches!(mover.state().len().checked_sub(self.state.len()), Some(0 | 1)) {
            mover.restore(&self.state);
        }
        Some(mover)
    }

    pub fn conserves_energy(&self) -> bool {
        self.style.conserves_energy()
    }

    pub fn follow(&mut self, mover: &dyn particles::Fix) {
        (self.state, self.energy) = (mover.state(), mover.energy());
    }

    pub fn values(&self) -> Values {
        self.style.values(&self.state, self.energy)
    }
}

pub fn find(style: &str) -> Result<Definition> {
    look_up("the fix style", unsuffixed(style), &STYLES)
}

pub fn fix(system: &mut System, words: &mut Words) -> Result<()> {
    let (id, group) = (words.name("the fix's id")?, words.word("the group")?);
    let name = system.style_word(words)?;
    let (define, command) = (find(&name)?, format!("{name} {}", words.left()));
    system.roll()?;
    let group = system.group(&group)?;
    let style = define(system, &id, group, words).map_err(|error| error.at(&name))?;
    let moves = style.mover(0).is_some();
    let fix = Fix { id, group, command, state: Vec::new(), energy: 0.0, moves, noise_offset: 0, style };
    match system.fixes.iter_mut().find(|old| old.id == fix.id) {
        Some(old) if old.command.split(' ').next() == Some(&name) => *old = fix,
        Some(old) => return Err(Error::input(format!("the fix `{}` has another style; unfix it first", old.id))),
        None => system.fixes.push(fix),
    }
    Ok(())
}

pub fn unfix(system: &mut System, words: &mut Words) -> Result<()> {
    let id = words.word("the fix's id")?;
    if system.fix(&id)?.moves {
        system.computes.retain(|own, _| !["_temp", "_press"].iter().any(|end| own.strip_suffix(end) == Some(&id)));
    }
    system.fixes.retain(|fix| fix.id != id);
    Ok(())
}

/// Its values at the start and the end of a run, and its damping time.
fn ramp(words: &mut Words, what: &str, value: fn(&mut Words, &str) -> Result<f64>) -> Result<Ramp> {
    let (start, stop) = (value(words, &format!("the first {what}"))?, value(words, &format!("the last {what}"))?);
    Ok(Ramp { start, stop, damping: words.positive("the damping time")? })
}

impl System {
    pub(super) fn has_barostat(&self) -> bool {
        self.fixes.iter().any(|fix| fix.style.is_barostat())
    }

    /// Before a run with steps, lets its random forces go on from those of the runs before.
    pub(super) fn continue_noise(&mut self) {
        for fix in self.fixes.iter_mut().filter(|fix| fix.style.seed().is_some()) {
            fix.noise_offset = *self.clock.noise_offset.get_or_insert(0);
        }
    }

    /// The first step from `step` on at which a fix needs [`Self::sample`].
    pub fn next_sample(&self, step: u64) -> u64 {
        self.fixes.iter().map(|fix| fix.style.next_sample(&fix.state, step)).min().unwrap_or(u64::MAX)
    }

    /// Calls the fixes that are due, or in a rehearsal all. Every rank calls this.
    pub fn sample(&mut self) -> Result<()> {
        for place in 0..self.fixes.len() {
            let (fix, step) = (&self.fixes[place], self.clock.step);
            if !self.is_live() || fix.style.next_sample(&fix.state, step) == step {
                let Fix { id, style, mut state, .. } = fix.clone();
                style.sample(&mut state, self).map_err(|error| error.at(format_args!("fix {id}")))?;
                self.fixes[place].state = state;
            }
        }
        Ok(())
    }

    /// Refuses a box or atoms that two fixes would move. Gives whether any fix moves atoms. Every rank calls this.
    pub(super) fn check_integrators(&self) -> Result<bool> {
        if let [first, second, ..] = self.fixes.iter().filter(|fix| fix.style.is_barostat()).collect::<Vec<_>>()[..] {
            return Err(Error::input(format!(
                "the fixes `{}` and `{}` would both change the box; make one of them nvt or nve",
                first.id, second.id
            )));
        }
        let integrators: Vec<_> =
            self.fixes.iter().filter_map(|fix| Some((&fix.id, fix.mover()?.integrates()?))).collect();
        if integrators.len() > 1 {
            let twice = self.roll()?.atoms.iter().find_map(|atom| {
                let mut ids = integrators.iter().filter(|(_, group)| group.has(atom)).map(|(id, _)| id);
                Some(format!("the fixes `{}` and `{}` would both move atom {}", ids.next()?, ids.next()?, atom.id))
            });
            self.comm.agree(twice.map_or(Ok(()), |message| Err(Error::input(message))))?;
        }
        Ok(!integrators.is_empty())
    }
}
