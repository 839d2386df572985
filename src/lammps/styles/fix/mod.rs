//! `fix` and `unfix`. Each style is a file of this folder and a line of [`STYLES`].

mod ave_time;
mod balance;
mod langevin;
mod momentum;
mod nose_hoover;
mod nve;
mod print;

use super::compute::GlobalValues;
use super::context::StyleContext;
use crate::error::{Error, Result};
use crate::lammps::formula::Evaluator;
use crate::lammps::language::words::{Words, look_up_style};
use crate::lammps::{Setup, System, TextOutput};
use crate::particles::{Fix, Group, Ramp};
use std::rc::Rc;

/// Reads the arguments that follow the name of a style.
type Define = fn(&mut StyleContext, &mut Words) -> Result<Box<dyn FixStyle>>;

pub const STYLES: &[(&str, Define)] = &[
    ("nve", nve::define),
    ("langevin", langevin::define),
    ("nvt", |context, words| nose_hoover::define(context, words, [true, false])),
    ("nph", |context, words| nose_hoover::define(context, words, [false, true])),
    ("npt", |context, words| nose_hoover::define(context, words, [true, true])),
    ("momentum", momentum::define),
    ("ave/time", ave_time::define),
    ("print", print::define),
    ("balance", balance::define),
];

/// The arguments of a fix, which never change. What the fix gathers during runs is a list of numbers, its `state`,
/// which starts empty and is kept by checkpoints.
pub trait FixStyle {
    /// The engine's fix that acts on the atoms in each step, if the style has one. That fix then owns the `state`.
    /// `noise_offset` is added to the step from which random forces are drawn.
    fn on_devices(&self, _noise_offset: u64) -> Option<Box<dyn Fix>> {
        None
    }

    /// The seed of the style's random forces.
    fn seed(&self) -> Option<u64> {
        None
    }

    /// Whether the energy of the atoms, plus that of the style's thermostat and barostat, must be conserved.
    fn conserves_energy(&self) -> bool {
        true
    }

    fn is_barostat(&self) -> bool {
        false
    }

    /// The first step from `step` on at which [`Self::sample`] must be called.
    fn next_sample(&self, _state: &[f64], _step: u64) -> u64 {
        u64::MAX
    }

    /// Measures on the hosts, and returns what is to be printed or written. Every rank calls this.
    fn sample(&self, _state: &mut Vec<f64>, _: &mut Evaluator) -> Result<Vec<TextOutput>> {
        Ok(Vec::new())
    }

    /// What `f_ID` stands for. `energy` is that of the style's thermostat and barostat.
    fn values(&self, _state: &[f64], energy: f64) -> GlobalValues {
        GlobalValues::extensive(energy)
    }
}

#[derive(Clone)]
pub struct FixDefinition {
    pub id: String,
    pub group: Group,
    pub style: Rc<dyn FixStyle>,
    /// The style's name and the number of its arguments. A saved state is of use only while they are the same.
    pub signature: String,
    pub state: Vec<f64>,
    /// Whether the fix acts on the devices, and does not just measure or print.
    pub acts_on_atoms: bool,
    /// The energy that a thermostat or a barostat has taken from the atoms.
    pub reservoir_energy: f64,
}

impl FixDefinition {
    /// The engine's fix for a new run, in the state that the latest run left.
    pub fn on_devices(&self, noise_offset: u64) -> Option<Box<dyn Fix>> {
        let mut fix = self.style.on_devices(noise_offset)?;
        // Older checkpoints lack the last number of a Nose-Hoover fix, which can do without it. A Nose-Hoover chain
        // of another length differs by two numbers for each thermostat, and starts afresh.
        if matches!(fix.state().len().checked_sub(self.state.len()), Some(0 | 1)) {
            fix.restore(&self.state);
        }
        Some(fix)
    }

    /// The state after a sample, and the text that goes with it.
    pub fn sample(&self, evaluator: &mut Evaluator) -> Result<(Vec<f64>, Vec<TextOutput>)> {
        let mut state = self.state.clone();
        let text = self.style.sample(&mut state, evaluator);
        Ok((state, text.map_err(|error| error.at(format_args!("fix {}", self.id)))?))
    }
}

pub fn fix(system: &mut System, words: &mut Words) -> Result<()> {
    let (id, group, name) = (words.name("the fix's id")?, words.word("the group")?, system.setup.style_word(words)?);
    let (define, signature) = (look_up_style("the fix style", &name, STYLES)?, format!("{name} {}", words.left()));
    system.atoms.host()?;
    let mut context = StyleContext::new(system, &id, &group)?;
    let style = Rc::<dyn FixStyle>::from(define(&mut context, words).map_err(|error| error.at(&name))?);
    let (group, acts_on_atoms, state) = (context.group, style.on_devices(0).is_some(), Vec::new());
    let fix = FixDefinition { id, group, style, signature, state, acts_on_atoms, reservoir_energy: 0.0 };
    match system.setup.fixes.iter_mut().find(|old| old.id == fix.id) {
        Some(old) if old.signature.split(' ').next() == Some(&name) => *old = fix,
        Some(old) => return Err(Error::input(format!("the fix `{}` has another style; unfix it first", old.id))),
        None => system.setup.fixes.push(fix),
    }
    Ok(())
}

pub fn unfix(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let id = words.word("the fix's id")?;
    if setup.fix(&id)?.acts_on_atoms {
        setup.computes.retain(|name, _| !["_temp", "_press"].iter().any(|end| name.strip_suffix(end) == Some(&id)));
    }
    setup.fixes.retain(|fix| fix.id != id);
    Ok(())
}

/// Reads a target's values at the start and the end of a run, and its damping time.
fn ramp(words: &mut Words, what: &str, value: fn(&mut Words, &str) -> Result<f64>) -> Result<Ramp> {
    let (start, stop) = (value(words, &format!("the first {what}"))?, value(words, &format!("the last {what}"))?);
    Ok(Ramp { start, stop, damping: words.positive("the damping time")? })
}

impl Setup {
    pub(in crate::lammps) fn has_barostat(&self) -> bool {
        self.fixes.iter().any(|fix| fix.style.is_barostat())
    }

    /// The thermo keyword `ecouple`.
    pub(in crate::lammps) fn reservoir_energy(&self) -> f64 {
        self.fixes.iter().fold(0.0, |sum, fix| sum + fix.reservoir_energy)
    }
}

/// Before a run of dynamics, refuses a box or an atom that two fixes would move, and lets the random forces continue
/// from those of earlier runs. Every rank calls this.
pub fn prepare_run(system: &mut System) -> Result<()> {
    let System { comm, setup, atoms, .. } = system;
    if let [first, second, ..] = Vec::from_iter(setup.fixes.iter().filter(|fix| fix.style.is_barostat()))[..] {
        let ids = format!("`{}` and `{}`", first.id, second.id);
        return Err(Error::input(format!("the fixes {ids} would both change the box; make one of them nvt or nve")));
    }
    let integrators =
        Vec::from_iter(setup.fixes.iter().filter_map(|fix| Some((&fix.id, fix.on_devices(0)?.integrates()?))));
    if integrators.len() > 1 {
        let twice = atoms.host()?.atoms.iter().find_map(|atom| {
            let mut ids = integrators.iter().filter(|(_, group)| group.has(atom)).map(|(id, _)| id);
            Some(format!("the fixes `{}` and `{}` would both move atom {}", ids.next()?, ids.next()?, atom.id))
        });
        comm.agree(twice.map_or(Ok(()), |message| Err(Error::input(message))))?;
    }
    if setup.fixes.iter().any(|fix| fix.style.seed().is_some()) {
        setup.clock.noise_offset.get_or_insert(0);
    }
    Ok(())
}
