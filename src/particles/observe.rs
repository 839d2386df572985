//! What can be measured of a particle system. None of it changes a step.

use super::array::Array;
use super::backend::Bound;
use super::forces::context::{AT_CUTOFFS_SUM, ForceContext};
use super::forces::{
    Category, EnergyVirial, ForceStage, Forces, PerAtomEnergyVirial, TENSOR, Wanted, gathered, gathered_virial,
};
use super::pass::{Loop, Over, Pass};
use super::program::{Input, Line, Program, Sketch, Target, Value, choose};
use super::registry::{Element, Registry, SPARE_COLUMNS, Slot, Table};
use super::shape::{CHARGE, ID, MASS, POSITION, VELOCITY};
use super::{Dynamics, Group, Roll, transfer};
use crate::comm::Operation;
use crate::error::{Error, Result};
use crate::math::Real;
use serde::Serialize;
use std::any::Any;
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
    /// The energies and the virial. They cost about one step, or nothing if they are known at this step.
    pub fn tally(&mut self) -> Result<EnergyVirial> {
        if let Some(known) = &self.tally {
            return Ok(known.clone());
        }
        self.together(|Self { system, forces, tally, energy_at_cutoffs, .. }| {
            forces.measure_stages(system, Wanted::Virial)?;
            let pass = system.compile(forces.pass(|kernel| {
                let sums = gathered::<1>(kernel, AT_CUTOFFS_SUM).into_iter().chain(gathered_virial(kernel));
                (0..)
                    .zip(sums.chain(forces.gathered_energies(kernel)))
                    .for_each(|(n, sum)| kernel.put(Target::Sum(n), sum));
            }))?;
            let ([at_cutoffs, totals @ ..], mut all) = (system.totals(pass)?, forces.unshared(system.cell().volume()));
            let (virial, energies) = totals.split_at(TENSOR.len());
            all.virial.iter_mut().zip(virial).for_each(|(sum, total)| *sum += total);
            forces.energies.iter().zip(energies).for_each(|(&term, &energy)| all.add(term, energy));
            *energy_at_cutoffs = at_cutoffs;
            Ok(tally.insert(all).clone())
        })
    }

    /// The potential energy that the forces and the virial are derivatives of. Unlike the reported one, it does not jump
    /// when a pair crosses its cutoff, and its tail correction is the one that pushes on a barostat.
    pub fn continuous_potential(&mut self) -> Result<f64> {
        let (totals, tail_virial) = (self.tally()?, self.forces.tails.iter().map(|tail| tail.virial).sum::<f64>());
        Ok(totals.total() - self.energy_at_cutoffs - totals.tail + tail_virial / self.cell().volume())
    }

    /// The first stage of the forces that has the type `S`.
    pub fn force_stage<S: ForceStage>(&self) -> Option<&S> {
        self.forces.stages.iter().find_map(|stage| (&**stage as &dyn Any).downcast_ref())
    }

    /// For each atom of `roll`, the vector in the three columns from `first` on. It costs many steps.
    pub fn vectors(&mut self, roll: &Roll, first: usize) -> Result<Vec<[f64; 3]>> {
        let mut vectors = vec![[0.0; 3]; roll.atoms.len()];
        let columns = [ID, first, first + 1, first + 2];
        self.together(|dynamics| {
            transfer::send_home(&dynamics.system, roll, (false, columns), |&[id, vector @ ..]| {
                vectors[roll.place(id as u64).expect("the atom came from this roll")] = vector
            })
        })?;
        Ok(vectors)
    }

    /// The sum of m v_a v_b in units of energy, ordered as the virial. It costs far less than a step.
    pub fn kinetic(&mut self, group: Group) -> Result<[f64; 6]> {
        self.together(|Self { system, settings, .. }| {
            let pass = system.compile(Pass::plain(|kernel| {
                let (mass, velocity) =
                    (kernel.within(group, kernel.column(MASS), Value::of(0.0)), kernel.vector(VELOCITY));
                TENSOR
                    .iter()
                    .enumerate()
                    .for_each(|(part, &[a, b])| kernel.put(Target::Sum(part), mass * velocity[a] * velocity[b]));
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

    /// The share of each atom of `roll` in the energy and the virial of these `categories`.
    pub fn shares(&mut self, roll: &Roll, categories: &[Category]) -> Result<Vec<PerAtomEnergyVirial>> {
        self.together(|Self { system, forces, .. }| {
            // The spare columns take the id, the energy and the virial.
            let pass_of = |forces: &Forces, chosen: &[Category], finish: &dyn Fn(&Sketch, Line)| {
                let loops = forces.loops.iter().filter(|(category, _)| chosen.contains(category));
                Pass::new(loops.map(|(_, each)| each), |kernel| finish(kernel, kernel.own(SPARE_COLUMNS)))
            };
            let all = system.compile(pass_of(forces, categories, &|kernel, row| {
                let values = [kernel.column(ID), forces.gathered_energy(kernel)];
                row.store_all(0, values.into_iter().chain(gathered_virial(kernel)));
            }))?;
            system.run(all)?;
            if categories.contains(&Category::Kspace) && forces.loops.iter().any(|(of, _)| *of == Category::Kspace) {
                for component in 0..TENSOR.len() {
                    forces.measure_stages(system, Wanted::VirialShare(component))?;
                    let one = system.compile(pass_of(forces, &[Category::Kspace], &|kernel, row| {
                        row.store(2 + component, row.get(2 + component) + forces.gathered_energy(kernel));
                    }))?;
                    system.run(one)?;
                }
                forces.measure_stages(system, Wanted::Forces)?;
            }
            let mut shares = vec![PerAtomEnergyVirial::default(); roll.atoms.len()];
            transfer::send_home(
                system,
                roll,
                (true, std::array::from_fn(|column| column)),
                |&[id, energy, virial @ ..]: &[f64; 8]| {
                    shares[roll.place(id as u64).expect("the atom came from this roll")] =
                        PerAtomEnergyVirial { energy, virial };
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
                system.compile(Pass::plain(|kernel| {
                    let scalar = if flag { kernel.within(group, one(), zero()) } else { kernel.column(CHARGE) };
                    shape.publish(kernel, kernel.vector(POSITION), Some(scalar), |column| kernel.column(column));
                }))
            });
            let program = Program::record(|kernel| {
                let ([a, b, c, d, cutoff, per_length], distance) =
                    (kernel.parameters(slots), kernel.offset(0).squared().sqrt());
                let (own, other) = (kernel.get(Input::OwnType), kernel.get(Input::OtherType));
                let conditions = [a.less(own), own.less(b), c.less(other), other.less(d), distance.less(cutoff)];
                let counts = choose(kernel.get(Input::Label), &neighbors.reach.counted.map(Value::of));
                let in_group = counts * kernel.get(Input::OwnScalar) * kernel.get(Input::OtherScalar);
                kernel.line(table, distance * per_length).deposit(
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
            forces.run_stages(system, &mut neighbors.ghosts, Wanted::Forces)?;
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
            let block = &system.blocks[number];
            let of_stages: usize = self.forces.stages.iter().map(|stage| stage.bytes(number)).sum();
            [block.store.owned, block.store.ghosts, block.store.bytes() + block.backend.bytes() + of_stages]
                .map(|count| count as f64)
        });
        let [atoms, ghosts, device_bytes] =
            [0, 1, 2].map(|part| blocks.iter().map(|block| block[part] as u64).collect());
        let [x, y, z] = balancer.partition.ranks;
        let mut statistics = Statistics {
            list_builds: self.neighbors.builds,
            dangerous_builds: self.dangerous_builds,
            rebalances: balancer.rebalances,
            volumes: self.trials.map_or([0; 2], |trials| trials.counts),
            atoms,
            ghosts,
            device_bytes,
            layout: format!("{x} x {y} x {z} ranks, {} block(s), ghosts within {}", blocks.len(), system.width as f32),
            ..Statistics::default()
        };
        self.forces.stages.iter().for_each(|stage| stage.report(&mut statistics));
        statistics
    }
}
