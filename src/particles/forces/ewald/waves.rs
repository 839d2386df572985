//! The plain Ewald sum. One pass sums the structure factor S(k) of each wave over the atoms, a second turns that into
//! the potential, and the force pass sums the waves at each atom.

use super::accuracy::edge_lengths;
use super::{EwaldSum, influence};
use crate::error::Result;
use crate::math::elementary::sin_cos_of_turns;
use crate::math::{Matrix, Precision, Real, Vector};
use crate::particles::layout::{CHARGE, POSITION};
use crate::particles::registry::COLUMNS;
use crate::particles::{
    CELL, Category, DeviceArray, DeviceSystem, EnergySum, EntryType, ForceContext, Input, KernelBuilder, Loop, Over,
    Pass, PassHandle, Slot, StageSetup, TENSOR, Value, Wanted, choose, gathered,
};
use std::f64::consts::TAU;

pub struct WaveSum {
    /// The number of waves, with one of each pair k and -k.
    pub count: usize,
    /// Each block's tables of S(k), and of each wave's vector and the factors of its cosine and sine in the potential.
    arrays: Vec<[DeviceArray; 2]>,
    /// The number of atoms of the block that the `structure` pass runs on.
    atoms: Slot,
    /// 0 for the potential, or 1 plus the component of the per-atom virial that takes its place.
    share: Slot,
    structure: PassHandle,
    /// The pass that turns S(k) into the potential, without and with the virial.
    potential: [PassHandle; 2],
    /// The resident components of that virial.
    pub virial: Slot,
}

impl WaveSum {
    /// Chooses the waves, and adds the loop that gives an atom its force and its `energy`. As in LAMMPS, the waves are
    /// those within `kmax` along each axis that are no longer than the longest of those three.
    pub fn new(setup: &mut StageSetup, sum: &EwaldSum, kmax: [usize; 3], energy: EnergySum) -> Result<Self> {
        let system = &mut *setup.system;
        let (cell, [i, j, k]) = (sum.cell, kmax.map(|kmax| kmax as i32));
        let longest = (0..3).map(|axis| kmax[axis] as f64 / edge_lengths(&cell)[axis]).fold(0.0, f64::max);
        let all = (0..=i).flat_map(|x| (-j..=j).flat_map(move |y| (-k..=k).map(move |z| [x, y, z])));
        let is_short = |&number: &[f64; 3]| {
            wave_vector(Vector(cell.reciprocal().map(Vector)), Vector(number)).squared() <= 1.00001 * longest * longest
        };
        let half = all.filter(|&number| number > [0; 3]);
        let numbers: Vec<_> = half.map(|number| number.map(f64::from)).filter(is_short).collect();

        let (count, registry) = (numbers.len(), &mut system.registry);
        let (numbers, factors) = (registry.constant(Precision::F64, &numbers), registry.table(EntryType::F64, 2));
        let (waves, virial) = (registry.table(EntryType::F64, 6), registry.allot_resident(TENSOR.len()));
        let [atoms, share, wave_count] = [0, 0, count].map(|value| registry.allot(&[value as f64]));
        let constants = registry.allot(&[2.0 * sum.coulomb, 0.25 / sum.splitting.powi(2)]);
        let wave = |kernel: &KernelBuilder| wave_vector(CELL.reciprocal(kernel), kernel.own_row(numbers).vector(0));

        let over_atoms = Loop::new(Over::Count(atoms), &|kernel| {
            let atom = kernel.row(COLUMNS, kernel.get(Input::Label));
            let (sin, cos) = sin_cos_of_turns(wave(kernel).dot(atom.vector(POSITION)));
            (0..).zip([cos, sin]).for_each(|(number, part)| kernel.add(number, part, atom.get(CHARGE)));
        });
        let store = |kernel: &KernelBuilder| kernel.own_row(factors).store_all(0, gathered::<2>(kernel, 0));
        let structure = system.compile(Pass::new([&over_atoms], store))?;
        let [plain, with_virial] = [false, true].map(|has_virial| {
            system.compile(Pass::plain(|kernel| {
                let ([strength, gaussian_width], [cos, sin]) =
                    (kernel.parameters(constants), kernel.own_row(factors).first());
                let (potential, parts) = influence(wave(kernel) * Value::of(TAU), gaussian_width);
                let potential = strength / CELL.volume(kernel) * potential;
                let energy = Value::of(0.5) * potential * (cos * cos + sin * sin);
                kernel.put_sums(parts.map(|part| energy * part).into_iter().filter(|_| has_virial));
                let factor = potential * choose(kernel.parameter(share), &[&[Value::of(1.0)], &parts[..]].concat());
                kernel.own_row(waves).store_all(0, wave(kernel).0.into_iter().chain([factor * cos, factor * sin]));
            }))
        });
        let potential = [plain?, system.keeping_totals(with_virial?, virial)];
        let over_waves = Loop::new(Over::Count(wave_count), &|kernel| {
            let [x, y, z, of_cos, of_sin] = kernel.row(waves, kernel.get(Input::Label)).first();
            let charge = kernel.column(CHARGE);
            let (sin, cos) = sin_cos_of_turns(Vector([x, y, z]).dot(kernel.vector(POSITION)));
            kernel.add_force(Vector([x, y, z]), charge * Value::of(TAU) * of_cos.mul_add(sin, -of_sin * cos));
            kernel.add_energy(energy, charge * of_cos.mul_add(cos, of_sin * sin), 0.5);
        });
        setup.loops.push((Category::Kspace, over_waves));

        system.upload_constants()?;
        let arrays = system.blocks.iter_mut().map(|block| {
            let [factors, waves] = [factors, waves].map(|table| -> Result<_> {
                let mut array = DeviceArray::new(&block.store.device, table.row_bytes(), 1)?;
                array.reserve(&block.store.stream, count, 0)?;
                block.store.bind(table, &array.buffer);
                Ok(array)
            });
            Ok([factors?, waves?])
        });
        Ok(Self { count, arrays: arrays.collect::<Result<_>>()?, atoms, share, structure, potential, virial })
    }

    /// Finds the potential of each wave, and the virial if that is `wanted`.
    pub fn solve(&mut self, system: &mut DeviceSystem, wanted: Wanted) -> Result<()> {
        for block in system.gpus_first() {
            system.registry.set(self.atoms, &[system.blocks[block].store.owned as f64]);
            system.launch(block, self.structure, 0..self.count)?;
        }
        if system.all_blocks() > 1 {
            self.add_structure_factors(system)?;
        }
        let part = if let Wanted::VirialShare(part) = wanted { part + 1 } else { 0 };
        system.registry.set(self.share, &[part as f64]);
        // Every block has all waves, and so the whole virial.
        let pass = self.potential[usize::from(wanted == Wanted::Virial)];
        system.gpus_first().try_for_each(|block| system.launch(block, pass, 0..self.count))
    }

    /// Replaces each block's structure factors by their sums over all blocks. The hosts add them.
    fn add_structure_factors(&mut self, system: &DeviceSystem) -> Result<()> {
        let (mut sums, mut of_block) = (vec![0.0; 2 * self.count], vec![0.0; 2 * self.count]);
        for ([factors, _], block) in self.arrays.iter().zip(&system.blocks) {
            factors.download(&block.store.stream, &mut of_block, [0, 0], self.count)?;
            sums.iter_mut().zip(&of_block).for_each(|(sum, part)| *sum += part);
        }
        system.machine.comm.sum(&mut sums);
        let mut blocks = self.arrays.iter_mut().zip(&system.blocks);
        blocks.try_for_each(|([factors, _], block)| factors.upload(&block.store.stream, &sums))
    }
}

/// The wave vector with these numbers along the edges, in cycles per length.
fn wave_vector<R: Real>(reciprocal: Matrix<R>, number: Vector<R>) -> Vector<R> {
    (reciprocal[0] * number[0]).plus(reciprocal[1], number[1]).plus(reciprocal[2], number[2])
}
