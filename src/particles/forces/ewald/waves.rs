//! The plain Ewald sum. One pass sums the structure factor S(k) of each wave over the atoms, the host turns that into
//! the potential, and the force pass sums the waves at each atom.

use super::accuracy::edge_lengths;
use super::{EwaldSum, influence};
use crate::error::Result;
use crate::math::elementary::sin_cos_of_turns;
use crate::math::{Real, Vector};
use crate::particles::layout::{CHARGE, POSITION};
use crate::particles::registry::COLUMNS;
use crate::particles::{
    Category, DeviceArray, DeviceSystem, EnergySum, EntryType, ForceContext, Input, KernelBuilder, Loop, Over, Pass,
    PassHandle, Slot, StageSetup, Table, Value, Wanted, gathered,
};
use std::f64::consts::TAU;

/// A wave vector in cycles per length, and the factors of its cosine and sine: in S(k), and later in the potential.
type WaveRow = [f64; 6];
const FACTORS: usize = 3;

pub struct WaveSum {
    sum: EwaldSum,
    /// The wave numbers along the cell's edges, with one of each pair k and -k.
    pub numbers: Vec<[f64; 3]>,
    rows: Vec<WaveRow>,
    /// Each block's copy of the `rows`.
    tables: Vec<DeviceArray>,
    table: Table,
    /// The number of atoms of the block that the `structure` pass runs on.
    atoms: Slot,
    structure: PassHandle,
}

impl WaveSum {
    /// Chooses the waves, and adds the loop that gives an atom its force and its `energy`. As in LAMMPS, the waves are
    /// those within `kmax` along each axis that are no longer than the longest of those three.
    pub fn new(setup: &mut StageSetup, sum: &EwaldSum, kmax: [usize; 3], energy: EnergySum) -> Result<Self> {
        let system = &mut *setup.system;
        let (cell, [i, j, k]) = (sum.cell, kmax.map(|kmax| kmax as i32));
        let longest = (0..3).map(|axis| kmax[axis] as f64 / edge_lengths(&cell)[axis]).fold(0.0, f64::max);
        let all = (0..=i).flat_map(|x| (-j..=j).flat_map(move |y| (-k..=k).map(move |z| [x, y, z])));
        let is_short =
            |&number: &[f64; 3]| wave_vector(&cell.reciprocal(), number).squared() <= 1.00001 * longest * longest;
        let half = all.filter(|&number| number > [0; 3]);
        let numbers: Vec<_> = half.map(|number| number.map(f64::from)).filter(is_short).collect();

        let table = system.registry.table(EntryType::F64, size_of::<WaveRow>() / size_of::<f64>());
        let (atoms, waves) = (system.registry.allot(&[0.0]), system.registry.allot(&[numbers.len() as f64]));
        let over_atoms = Loop::new(Over::Count(atoms), &|kernel| {
            let (wave, atom) = (kernel.own_row(table), kernel.row(COLUMNS, kernel.get(Input::Label)));
            let (sin, cos) = sin_cos_of_turns(wave.vector(0).dot(atom.vector(POSITION)));
            (0..).zip([cos, sin]).for_each(|(number, part)| kernel.add(number, part, atom.get(CHARGE)));
        });
        let store = |kernel: &KernelBuilder| kernel.own_row(table).store_all(FACTORS, gathered::<2>(kernel, 0));
        let structure = system.compile(Pass::new([&over_atoms], store))?;
        let over_waves = Loop::new(Over::Count(waves), &|kernel| {
            let [x, y, z, of_cos, of_sin] = kernel.row(table, kernel.get(Input::Label)).first();
            let charge = kernel.column(CHARGE);
            let (sin, cos) = sin_cos_of_turns(Vector([x, y, z]).dot(kernel.vector(POSITION)));
            kernel.add_force(Vector([x, y, z]), charge * Value::of(TAU) * of_cos.mul_add(sin, -of_sin * cos));
            kernel.add_energy(energy, charge * of_cos.mul_add(cos, of_sin * sin), 0.5);
        });
        let array = |device| DeviceArray::new(device, size_of::<WaveRow>(), 1);
        let tables = system.machine.devices.iter().map(array).collect::<Result<_>>()?;
        let rows = vec![WaveRow::default(); numbers.len()];
        setup.loops.push((Category::Kspace, over_waves));
        Ok(Self { sum: *sum, numbers, rows, tables, table, atoms, structure })
    }

    /// Finds the potential of each wave, and returns the virial.
    pub fn solve(&mut self, system: &mut DeviceSystem, wanted: Wanted) -> Result<[f64; 6]> {
        let (reciprocal, count) = (system.cell().reciprocal(), self.numbers.len());
        for (row, &number) in self.rows.iter_mut().zip(&self.numbers) {
            row[..FACTORS].copy_from_slice(&wave_vector(&reciprocal, number).0);
        }
        self.upload(system)?;
        let mut sums = vec![[0.0; 2]; count];
        for block in 0..self.tables.len() {
            system.registry.set(self.atoms, &[system.blocks[block].store.owned as f64]);
            system.launch(block, self.structure, 0..count)?;
        }
        for (table, block) in self.tables.iter().zip(&system.blocks) {
            table.download(&block.store.stream, &mut self.rows, [0, 0], count)?;
            let parts = self.rows.iter().flat_map(|row| &row[FACTORS..FACTORS + 2]);
            sums.as_flattened_mut().iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
        system.machine.comm.sum(sums.as_flattened_mut());

        let (strength, mut virial) = (2.0 * self.sum.coulomb / system.cell().volume(), [0.0; 6]);
        for (row, [cos, sin]) in self.rows.iter_mut().zip(sums) {
            let (potential, parts) =
                influence(Vector([row[0], row[1], row[2]]) * TAU, 0.25 / self.sum.splitting.powi(2));
            let energy = 0.5 * strength * potential * (cos * cos + sin * sin);
            virial.iter_mut().zip(parts).for_each(|(sum, part)| *sum += energy * part);
            let factor = strength * potential * if let Wanted::VirialShare(part) = wanted { parts[part] } else { 1.0 };
            (row[FACTORS], row[FACTORS + 1]) = (factor * cos, factor * sin);
        }
        self.upload(system).map(|()| virial)
    }

    fn upload(&mut self, system: &mut DeviceSystem) -> Result<()> {
        for (table, block) in self.tables.iter_mut().zip(&mut system.blocks) {
            table.upload(&block.store.stream, &self.rows)?;
            block.store.bind(self.table, &table.buffer);
        }
        Ok(())
    }
}

/// The wave vector with these numbers along the edges, in cycles per length.
fn wave_vector(reciprocal: &[[f64; 3]; 3], number: [f64; 3]) -> Vector<f64> {
    Vector([0, 1, 2].map(|axis| (0..3).map(|edge| number[edge] * reciprocal[edge][axis]).sum()))
}
