//! Measurements of a running particle system. None of them changes the trajectory.

use super::forces::Forces;
use super::layout::{CHARGE, ID, MASS, POSITION, VELOCITY};
use super::registry::SPARE_COLUMNS;
use super::{
    AT_CUTOFFS_SUM, Category, DeviceArray, Dynamics, EnergyVirial, ForceContext, ForceStage, Group, HostAtoms, Input,
    KernelBuilder, Loop, Over, Pass, PerAtomEnergyVirial, TENSOR, TableRow, VIRIAL_SUM, Value, Wanted, choose,
    gathered, transfer,
};
use crate::comm::ReduceOperation;
use crate::domain::{MeshLoad, ProcessGrid};
use crate::error::{Error, Result};
use crate::math::Real;
use serde::Serialize;
use std::any::Any;
use std::ops::Range;

/// The engine's part of the summary of a run. Counts are since the set-up.
#[derive(Clone, Debug, Default, Serialize)]
pub struct EngineStatistics {
    pub list_builds: u64,
    /// The list builds that were needed at the first step that allowed one: an earlier step may have missed pairs.
    pub dangerous_builds: u64,
    pub rebalances: u64,
    /// How often an iterative stage, such as that of induced dipoles, has run, and its iterations in all.
    pub solutions: u64,
    pub iterations: u64,
    /// The volumes that a Monte Carlo barostat has tried, and accepted.
    pub volumes: [u64; 2],
    /// The atoms, ghosts and device memory of each block of all ranks.
    pub atoms: Vec<u64>,
    pub ghosts: Vec<u64>,
    pub device_bytes: Vec<u64>,
    /// The log's descriptions of the domain decomposition, and of an Ewald sum's splitting and mesh.
    pub layout: String,
    pub long_range: Option<String>,
}

impl Dynamics {
    /// The energies and the virial. They cost about one step, or nothing if they are known at this step.
    pub fn energy_virial(&mut self) -> Result<EnergyVirial> {
        if let Some(known) = &self.known_energies {
            return Ok(known.clone());
        }
        self.collectively(|Self { system, forces, known_energies, energy_at_cutoffs, .. }| {
            forces.measure_stages(system, Wanted::Virial)?;
            let pass = system.compile(forces.pass(|kernel| {
                let sums = gathered::<1>(kernel, AT_CUTOFFS_SUM).into_iter().chain(gathered::<6>(kernel, VIRIAL_SUM));
                kernel.put_sums(sums.chain(forces.gathered_energies(kernel)));
            }))?;
            let ([at_cutoffs, totals @ ..], mut all) = (system.totals(pass)?, forces.unshared(system));
            let (virial, energies) = totals.split_at(TENSOR.len());
            all.virial.iter_mut().zip(virial).for_each(|(sum, total)| *sum += total);
            forces.energies.iter().zip(energies).for_each(|(&term, &energy)| all.add(term, energy));
            *energy_at_cutoffs = at_cutoffs;
            Ok(known_energies.insert(all).clone())
        })
    }

    /// The potential energy that the forces and the virial are derivatives of. Unlike the reported one, it does not jump
    /// when a pair crosses its cutoff, and its tail correction is the one that pushes on a barostat.
    pub fn continuous_potential(&mut self) -> Result<f64> {
        let totals = self.energy_virial()?;
        let tail_virial: f64 = self.forces.tails.iter().map(|tail| tail.virial).sum();
        Ok(totals.total() - self.energy_at_cutoffs - totals.tail + tail_virial / self.cell().volume())
    }

    /// The first stage of the forces that has the type `S`.
    pub fn force_stage<S: ForceStage>(&self) -> Option<&S> {
        self.forces.stages.iter().find_map(|stage| (&**stage as &dyn Any).downcast_ref())
    }

    /// The sum of m v_a v_b over a `group`, as an energy and ordered as the virial. It costs far less than a step.
    pub fn kinetic_tensor(&mut self, group: Group) -> Result<[f64; 6]> {
        self.collectively(|Self { system, settings, .. }| {
            let pass = system.compile(Pass::plain(|kernel| {
                let (mass, v) = (kernel.within(group, kernel.column(MASS), Value::of(0.0)), kernel.vector(VELOCITY));
                kernel.put_sums(TENSOR.map(|[a, b]| mass * v[a] * v[b]));
            }))?;
            let totals = system.totals(pass)?;
            Ok(std::array::from_fn(|part| settings.units.inertia * totals[part]))
        })
    }

    /// The share of each atom of `host` in the energy and the virial of these `categories`.
    pub fn per_atom_energy_virial(
        &mut self,
        host: &HostAtoms,
        categories: &[Category],
    ) -> Result<Vec<PerAtomEnergyVirial>> {
        self.collectively(|Self { system, forces, .. }| {
            // The spare columns take the id, the energy and the virial.
            let pass_of = |forces: &Forces, chosen: &[Category], finish: &dyn Fn(&KernelBuilder, TableRow)| {
                let loops = forces.loops.iter().filter(|(category, _)| chosen.contains(category));
                Pass::new(loops.map(|(_, each)| each), |kernel| finish(kernel, kernel.own_row(SPARE_COLUMNS)))
            };
            let all = system.compile(pass_of(forces, categories, &|kernel, row| {
                let values = [kernel.column(ID), forces.gathered_energy(kernel)];
                row.store_all(0, values.into_iter().chain(gathered::<6>(kernel, VIRIAL_SUM)));
            }))?;
            system.run(all)?;
            let has_kspace = forces.loops.iter().any(|(category, _)| *category == Category::Kspace);
            if has_kspace && categories.contains(&Category::Kspace) {
                for component in 0..TENSOR.len() {
                    forces.measure_stages(system, Wanted::VirialShare(component))?;
                    let one = system.compile(pass_of(forces, &[Category::Kspace], &|kernel, row| {
                        row.store(2 + component, row.get(2 + component) + forces.gathered_energy(kernel));
                    }))?;
                    system.run(one)?;
                }
                forces.measure_stages(system, Wanted::Forces)?;
            }
            let mut shares = vec![PerAtomEnergyVirial::default(); host.atoms.len()];
            let arrive = |&[id, energy, virial @ ..]: &[f64; 8]| {
                let index = host.index_of(id as u64).expect("the atom came from these host atoms");
                shares[index] = PerAtomEnergyVirial { energy, virial };
            };
            transfer::send_home(system, host, true, std::array::from_fn(|column| column), arrive).map(|()| shares)
        })
    }

    /// A histogram of the distances up to `cutoff` from each atom with one of the first `types` to its neighbours with
    /// one of the second, both in `group`.
    pub fn distance_histogram(
        &mut self,
        group: Group,
        types: [Range<usize>; 2],
        cutoff: f64,
        bins: usize,
    ) -> Result<Vec<u64>> {
        if cutoff + self.settings.lists.skin > self.neighbors.cutoffs.shortest {
            let cause = format!("the neighbour lists of the latest run do not hold all pairs within {cutoff}");
            return Err(Error::input(format!("{cause}; put `run 0` before this")));
        }
        self.collectively(|Self { system, neighbors, forces, histogram, .. }| {
            let ((table, slots), layout) = (*histogram, system.layout.clone());
            let (zero, one) = (|| Value::of(0.0), || Value::of(1.0));
            let bounds = types.map(|range| [range.start as f64 - 0.5, range.end as f64 - 0.5]);
            system.registry.set(slots, &[bounds.as_flattened(), &[cutoff, bins as f64 / cutoff]].concat());
            // While pairs are counted, the scalar that travels with a position says whether the atom is in the group.
            let [mark_group, restore] = [true, false].map(|marks| {
                system.compile(Pass::plain(|kernel| {
                    let scalar = if marks { kernel.within(group, one(), zero()) } else { kernel.column(CHARGE) };
                    layout.put_packed_position(kernel, kernel.vector(POSITION), Some(scalar), |n| kernel.column(n));
                }))
            });
            let pairs = Loop::new(Over::Neighbors, &|kernel| {
                let [own_low, own_high, other_low, other_high, cutoff, per_length] = kernel.parameters(slots);
                let distance = kernel.offset(0).squared().sqrt();
                let (own, other) = (kernel.get(Input::OwnType), kernel.get(Input::OtherType));
                let has_types = [own_low.less(own), own.less(own_high), other_low.less(other), other.less(other_high)];
                let conditions = has_types.into_iter().chain([distance.less(cutoff)]);
                let counts = choose(kernel.get(Input::Label), &neighbors.cutoffs.counted.map(Value::of));
                let in_group = counts * kernel.get(Input::OwnScalar) * kernel.get(Input::OtherScalar);
                let count = conditions.fold(in_group, |count, holds| Value::select(holds, count, zero()));
                kernel.row(table, distance * per_length).deposit(0, count);
            });
            let count = system.compile(Pass::new([&pairs], |_| {}))?;
            let mut histograms = Vec::new();
            for store in system.blocks.iter_mut().map(|block| &mut block.store) {
                let mut histogram = DeviceArray::new(&store.device, size_of::<i64>(), 1)?;
                histogram.reserve(&store.stream, bins, 0)?;
                store.stream.fill(&histogram.buffer, 0)?;
                store.bind_rows(table, &histogram.buffer, bins);
                histograms.push(histogram);
            }
            system.run(mark_group?)?;
            neighbors.ghosts.refresh(system)?;
            system.run(count)?;
            system.run(restore?)?;
            neighbors.ghosts.refresh(system)?;
            forces.run_stages(system, &mut neighbors.ghosts, Wanted::Forces)?;
            let (mut all, mut of_block) = (vec![0; bins], vec![0i64; bins]);
            for (histogram, block) in histograms.iter().zip(&system.blocks) {
                histogram.download(&block.store.stream, &mut of_block, [0, 0], bins)?;
                all.iter_mut().zip(&of_block).for_each(|(sum, count)| *sum += count);
            }
            system.machine.comm.all_reduce(&mut all, ReduceOperation::Sum);
            Ok(all.into_iter().map(|count| count as u64).collect())
        })
    }

    pub fn process_grid(&self) -> &ProcessGrid {
        &self.neighbors.balancer.grid
    }

    pub fn mesh_loads(&self) -> Vec<MeshLoad> {
        self.forces.stages.iter().flat_map(|stage| stage.mesh_loads()).collect()
    }

    pub fn statistics(&mut self) -> EngineStatistics {
        let (system, balancer) = (&self.system, &self.neighbors.balancer);
        let blocks = system.gather_by_block(|number| {
            let block = &system.blocks[number];
            let of_stages: usize = self.forces.stages.iter().map(|stage| stage.bytes(number)).sum();
            let bytes = block.store.bytes() + block.backend.bytes() + of_stages;
            [block.store.owned, block.store.ghosts, bytes].map(|count| count as f64)
        });
        let of_blocks = |part: usize| blocks.iter().map(|block| block[part] as u64).collect();
        let ([x, y, z], ghost_width) = (balancer.partition.ranks, system.ghost_width as f32);
        let mut statistics = EngineStatistics {
            list_builds: self.neighbors.builds,
            dangerous_builds: self.list_check.dangerous_builds,
            rebalances: balancer.rebalances,
            volumes: self.volume_moves.map_or([0; 2], |trials| trials.counts),
            atoms: of_blocks(0),
            ghosts: of_blocks(1),
            device_bytes: of_blocks(2),
            layout: format!("{x} x {y} x {z} ranks, {} block(s), ghosts within {ghost_width}", blocks.len()),
            ..EngineStatistics::default()
        };
        self.forces.stages.iter().for_each(|stage| stage.report(&mut statistics));
        statistics
    }
}
