//! What can be measured of a particle system. None of it changes a step.

use super::array::Array;
use super::backend::Bound;
use super::forces::{Forces, gathered, gathered_energy, gathered_virial};
use super::interactions::{ACCOUNTS, GATHERED_AT_CUTOFFS, GATHERED_ENERGY, Part, Share, TENSOR, Tally};
use super::long_range::Weight;
use super::pass::{Loop, Over, Pass};
use super::program::{Input, Program, Sketch, Target, Value, choose};
use super::registry::{Element, Registry, SPARE_COLUMNS, Slot, Table};
use super::shape::{CHARGE, ID, MASS, POSITION, VELOCITY};
use super::{Dynamics, Group, Roll, transfer};
use crate::comm::Operation;
use crate::error::{Error, Result};
use crate::math::Real;
use crate::particles::scene::Scene;
use serde::Serialize;
use std::ops::Range;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Statistics {
    /// Since the set-up.
    pub list_builds: u64,
    /// Those that were needed at the first step that allowed one, although earlier steps were not checked.
    pub dangerous_builds: u64,
    pub rebalances: u64,
    /// How often induced dipoles were solved for since the set-up, and in how many iterations in all.
    pub solutions: u64,
    pub iterations: u64,
    /// The volumes that a Monte Carlo barostat has tried, and taken.
    pub volumes: [u64; 2],
    /// By block of all ranks.
    pub atoms: Vec<u64>,
    pub ghosts: Vec<u64>,
    pub device_bytes: Vec<u64>,
    /// In words: how the cell is cut, and the splitting and mesh of an Ewald sum.
    pub layout: String,
    pub long_range: Option<String>,
}

/// The table and parameters of histograms.
#[derive(Clone, Copy)]
pub struct Counting(pub Table, pub Slot);

impl Counting {
    pub fn new(registry: &mut Registry) -> Self {
        Self(registry.table(Element::I64, 1), registry.allot(&[0.0; 6]))
    }
}

impl Dynamics {
    /// It costs about one step, or nothing if repeated at the same step.
    pub fn tally(&mut self) -> Result<Tally> {
        if let Some(known) = self.tally {
            return Ok(known);
        }
        self.together(|Self { system, forces, tally, energy_at_cutoffs, .. }| {
            forces.long_range.iter_mut().try_for_each(|solver| solver.solve(system, Weight::WithVirial))?;
            forces.response.iter_mut().try_for_each(|response| response.measure(system))?;
            let pass = system.compile(forces.pass(|sketch| {
                let parts = gathered::<ACCOUNTS>(sketch, GATHERED_ENERGY).into_iter().chain(gathered_virial(sketch));
                let parts = parts.chain(gathered::<1>(sketch, GATHERED_AT_CUTOFFS));
                parts.enumerate().for_each(|(number, part)| sketch.put(Target::Sum(number), part));
            }))?;
            let (totals, mut all) = (system.totals(pass)?, forces.unshared(system));
            all.energies.iter_mut().chain(&mut all.virial).zip(totals).for_each(|(all, total)| *all += total);
            *energy_at_cutoffs = totals[ACCOUNTS + TENSOR.len()];
            Ok(*tally.insert(all))
        })
    }

    /// The potential energy that the forces and the virial are derivatives of. Unlike that of the tally, it does not
    /// jump when a pair crosses its cutoff, and its tail is the one that pushes on a barostat. It costs a tally.
    pub fn continuous_potential(&mut self) -> Result<f64> {
        let (tally, [_, tail_virial]) = (self.tally()?, self.forces.tail);
        Ok(tally.energies.iter().sum::<f64>() - self.energy_at_cutoffs - tally.tail
            + tail_virial / self.cell().volume())
    }

    /// The sum of m v_a v_b in units of energy, ordered as the virial. It costs far less than a step.
    pub fn kinetic(&mut self, group: Group) -> Result<[f64; 6]> {
        self.together(|Self { system, settings, .. }| {
            let pass = system.compile(Pass::plain(|sketch| {
                let (mass, velocity) =
                    (sketch.within(group, sketch.column(MASS), Value::of(0.0)), sketch.vector(VELOCITY));
                TENSOR
                    .iter()
                    .enumerate()
                    .for_each(|(part, &[a, b])| sketch.put(Target::Sum(part), mass * velocity[a] * velocity[b]));
            }))?;
            let totals = system.totals(pass)?;
            Ok(std::array::from_fn(|part| settings.units.inertia * totals[part]))
        })
    }

    /// Brings the cell and the atoms' positions, images, velocities, forces and anchors up to date. It costs many steps.
    pub fn collect(&mut self, roll: &mut Roll) -> Result<()> {
        self.together(|dynamics| transfer::collect(&dynamics.system, roll))
    }

    /// Copies the named columns of the fixes and force terms into `roll`, for a checkpoint or a later run.
    pub fn collect_columns(&mut self, roll: &mut Roll) -> Result<()> {
        self.together(|dynamics| transfer::collect_columns(&dynamics.system, roll))
    }

    /// For each atom of `roll`.
    pub fn shares(&mut self, roll: &Roll, parts: &[Part]) -> Result<Vec<Share>> {
        self.together(|Self { system, forces, .. }| {
            // The spare columns take the id, the energy and the virial.
            let of = |wanted: &[Part], finish: &dyn Fn(&Sketch)| {
                Pass::new(forces.loops.iter().filter(|(part, _)| wanted.contains(part)).map(|(_, each)| each), finish)
            };
            let all = system.compile(of(parts, &|sketch| {
                let line = sketch.line(SPARE_COLUMNS, sketch.get(Input::Row));
                let values = [sketch.column(ID), gathered_energy(sketch)].into_iter().chain(gathered_virial(sketch));
                values.enumerate().for_each(|(column, value)| line.store(column, value));
            }))?;
            system.run(all)?;
            let long_range = forces.long_range.as_mut().filter(|_| parts.contains(&Part::LongRange));
            if let Some(solver) = long_range {
                for part in 0..TENSOR.len() {
                    solver.solve(system, Weight::Virial(part))?;
                    let one = system.compile(of(&[Part::LongRange], &|sketch| {
                        let line = sketch.line(SPARE_COLUMNS, sketch.get(Input::Row));
                        line.store(2 + part, line.get(2 + part) + gathered_energy(sketch));
                    }))?;
                    system.run(one)?;
                }
                solver.solve(system, Weight::Plain)?;
            }
            let mut shares = vec![Share::default(); roll.atoms.len()];
            transfer::send_home(
                system,
                roll,
                (true, std::array::from_fn(|column| column)),
                |&[id, energy, virial @ ..]: &[f64; 8]| {
                    shares[roll.place(id as u64).expect("the atom came from this roll")] = Share { energy, virial };
                },
            )?;
            Ok(shares)
        })
    }

    /// A histogram of the distances up to `cutoff` from each atom with one of the first `types` to its neighbours with
    /// one of the second, both in `group`.
    pub fn distances(&mut self, group: Group, types: [Range<usize>; 2], cutoff: f64, bins: usize) -> Result<Vec<u64>> {
        if cutoff + self.settings.lists.skin > self.neighbors.reach.shortest {
            return Err(Error::input(format!(
                "the neighbour lists of the latest run do not hold all pairs within {cutoff}; put `run 0` before this"
            )));
        }
        self.together(|Self { system, neighbors, forces, counting: Counting(table, slots), .. }| {
            let (table, slots, shape, zero, one) =
                (*table, *slots, system.shape.clone(), || Value::of(0.0), || Value::of(1.0));
            let [[a, b], [c, d]] = types.map(|range| [range.start as f64 - 0.5, range.end as f64 - 0.5]);
            system.registry.set(slots, &[a, b, c, d, cutoff, bins as f64 / cutoff]);
            // For this pass, a site's scalar says whether it is in the group.
            let [flag, restore] = [true, false].map(|flag| {
                system.compile(Pass::plain(|sketch| {
                    let scalar = if flag { sketch.within(group, one(), zero()) } else { sketch.column(CHARGE) };
                    shape.publish(sketch, sketch.vector(POSITION), Some(scalar), |column| sketch.column(column));
                }))
            });
            let program = Program::record(|sketch| {
                let ([a, b, c, d, cutoff, per_length], distance) =
                    (sketch.parameters(slots), sketch.offset(0).squared().sqrt());
                let (own, other) = (sketch.get(Input::OwnType), sketch.get(Input::OtherType));
                let conditions = [a.less(own), own.less(b), c.less(other), other.less(d), distance.less(cutoff)];
                let counts = choose(sketch.get(Input::Label), &neighbors.reach.counted.map(Value::of));
                let in_group = counts * sketch.get(Input::OwnScalar) * sketch.get(Input::OtherScalar);
                sketch.line(table, distance * per_length).deposit(
                    0,
                    conditions.into_iter().fold(in_group, |count, holds| Value::select(holds, count, zero())),
                );
            });
            let count = system.compile(Pass::new([&Loop { over: Over::Neighbors, program }], |_| {}))?;
            let mut histograms = Vec::new();
            for store in system.blocks.iter_mut().map(|block| &mut block.store) {
                let histogram = Array::with_room(&store.device, size_of::<i64>(), 1, bins)?;
                store.stream.fill(&histogram.buffer, 0)?;
                store.bind(table, Bound { rows: bins as u32, ..histogram.bound() });
                histograms.push(histogram);
            }
            system.run(flag?)?;
            neighbors.ghosts.refresh(system)?;
            system.run(count)?;
            system.run(restore?)?;
            neighbors.ghosts.refresh(system)?;
            forces.run_stages(system, &mut neighbors.ghosts, Weight::Plain)?;
            let (mut all, mut own) = (vec![0; bins], vec![0i64; bins]);
            for (histogram, block) in histograms.iter().zip(&system.blocks) {
                histogram.download(&block.store.stream, &mut own, [0, 0], bins)?;
                all.iter_mut().zip(&own).for_each(|(all, own)| *all += own);
            }
            system.machine.comm.all_reduce(&mut all, Operation::Sum);
            Ok(all.into_iter().map(|count| count as u64).collect())
        })
    }

    pub fn statistics(&mut self) -> Statistics {
        let (system, balancer) = (&self.system, &self.neighbors.balancer);
        let blocks = system.by_block(|number| {
            let (block, Forces { long_range, response, .. }) = (&system.blocks[number], &self.forces);
            let mesh: usize = long_range
                .iter()
                .map(|own| own.bytes(number))
                .chain(response.iter().map(|own| own.bytes(number)))
                .sum();
            [block.store.owned, block.store.ghosts, block.store.bytes() + block.backend.bytes() + mesh]
                .map(|count| count as f64)
        });
        let [atoms, ghosts, device_bytes] =
            [0, 1, 2].map(|part| blocks.iter().map(|block| block[part] as u64).collect());
        let [x, y, z] = balancer.partition.ranks;
        Statistics {
            list_builds: self.neighbors.builds,
            dangerous_builds: self.dangerous_builds,
            rebalances: balancer.rebalances,
            solutions: self.progress().solutions,
            iterations: self.progress().iterations,
            volumes: self.trials.map_or([0; 2], |trials| trials.counts),
            atoms,
            ghosts,
            device_bytes,
            layout: format!("{x} x {y} x {z} ranks, {} block(s), ghosts within {}", blocks.len(), system.width as f32),
            long_range: self.forces.long_range.as_ref().map(|solver| solver.description.clone()),
        }
    }
}
