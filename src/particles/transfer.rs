//! Copies atoms between the hosts, where ranks own them by id (their *home*), and the devices, which own by position.

use super::bonded_columns::BondedColumns;
use super::host_atoms::{index_among, over_ranks};
use super::layout::{CHARGE, FORCE, GROUPS, ID, IMAGE, MASS, POSITION, POSITION_AT_BUILD, TYPE, VELOCITY};
use super::{Atom, AtomVector, DeviceSystem, Dynamics, HostAtoms};
use crate::comm::ReduceOperation;
use crate::device::host::ThreadTeam;
use crate::domain::Partition;
use crate::error::Result;
use std::ops::Range;
use std::sync::Mutex;

/// The most atoms in one copy, which bounds the buffers on the host.
const ROWS_AT_ONCE: usize = 1 << 16;
/// The most atoms that a rank sends home in one round, each of which is a collective.
const ROWS_PER_ROUND: usize = 1 << 18;
/// Fewer atoms are not worth another thread.
const ROWS_PER_THREAD: usize = 1 << 12;

/// A set of the vectors of an [`Atom`] that change on the devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MovingVectors(u32);

impl MovingVectors {
    pub const NONE: Self = Self(0);
    pub const POSITION: Self = Self(1 << POSITION);
    pub const VELOCITY: Self = Self(1 << VELOCITY);
    pub const FORCE: Self = Self(1 << FORCE);
    pub const IMAGE: Self = Self(1 << IMAGE);
    pub const ALL: Self =
        Self(1 << POSITION_AT_BUILD).with(Self::POSITION).with(Self::VELOCITY).with(Self::FORCE).with(Self::IMAGE);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The first column of each vector, which is the number of its bit.
    fn first_columns(self) -> Vec<usize> {
        (0..u32::BITS as usize).filter(|column| self.0 >> column & 1 == 1).collect()
    }
}

/// Uploads each of this rank's atoms to its block, or to any block of this rank if it must still migrate. For a run that
/// `is_resumed`, the positions are swapped with those at the latest list build, so that the same lists are rebuilt.
pub fn load(
    system: &mut DeviceSystem,
    host: &HostAtoms,
    topology: &BondedColumns,
    partition: &Partition,
    is_resumed: bool,
) -> Result<()> {
    let boxes: Vec<_> = system.local_blocks().map(|block| partition.open_box(block)).collect();
    let mut by_block = vec![Vec::new(); boxes.len()];
    for (index, atom) in host.atoms.iter().enumerate() {
        let owner = (boxes.len() > 1).then(|| {
            let fraction = host.cell.fractional(atom.position);
            boxes.iter().position(|[low, high]| (0..3).all(|a| (low[a]..high[a]).contains(&fraction[a])))
        });
        by_block[owner.flatten().unwrap_or(index % boxes.len())].push(index);
    }
    let (columns, first_link, named) = (system.layout.columns, system.layout.first_link(), system.layout.named.iter());
    let named = Vec::from_iter(named.filter_map(|(name, first)| Some((first, host.columns.get(name)?))));
    for (store, indices) in system.blocks.iter_mut().map(|block| &mut block.store).zip(by_block) {
        store.reserve_atoms(indices.len())?;
        store.reserve_positions(indices.len(), 0)?;
        for indices in indices.chunks(ROWS_AT_ONCE) {
            let mut values = vec![0.0; columns * indices.len()];
            for (row, &index) in indices.iter().enumerate() {
                let atom = &host.atoms[index];
                let mut put = |first: usize, parts: &[f64]| {
                    (first..).zip(parts).for_each(|(column, &part)| values[column * indices.len() + row] = part)
                };
                put(if is_resumed { POSITION_AT_BUILD } else { POSITION }, &atom.position);
                put(if is_resumed { POSITION } else { POSITION_AT_BUILD }, &atom.position_at_build);
                put(VELOCITY, &atom.velocity);
                put(FORCE, &atom.force);
                put(IMAGE, &atom.image.map(f64::from));
                put(ID, &[atom.id as f64]);
                put(TYPE, &[atom.kind.into()]);
                put(MASS, &[host.mass(atom)]);
                put(GROUPS, &[atom.groups.into()]);
                put(CHARGE, &[atom.charge]);
                put(first_link, topology.values(index));
                for &(first, vectors) in &named {
                    if let Ok(found) = vectors.binary_search_by_key(&atom.id, |vector| vector.id) {
                        put(first, &vectors[found].value);
                    }
                }
            }
            let to = (&store.columns.buffer, store.columns.window(0, store.owned));
            store.stream.upload(to, bytemuck::cast_slice(&values), [indices.len() * size_of::<f64>(), columns, 1])?;
            store.owned += indices.len();
        }
    }
    Ok(())
}

/// Some columns of some atoms, of which the first holds the id.
struct Rows<'a> {
    values: &'a [f64],
    count: usize,
    /// The distances in `values` between two rows, and between two columns.
    strides: [usize; 2],
}

impl Rows<'_> {
    fn get(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.strides[0] + column * self.strides[1]]
    }

    /// Cuts the rows into a range for each thread that they are worth.
    fn ranges(&self, team: &ThreadTeam) -> Vec<Range<usize>> {
        let length = self.count.div_ceil(team.threads()).max(ROWS_PER_THREAD);
        (0..self.count).step_by(length).map(|first| first..self.count.min(first + length)).collect()
    }
}

/// Calls `arrive` with these `columns` of the atoms whose home this rank is, some rows at a time. The first column must
/// hold the id. They are taken from the spare columns if `from_spare`. Every rank calls this.
fn send_rows_home(
    system: &DeviceSystem,
    host: &HostAtoms,
    from_spare: bool,
    columns: &[usize],
    arrive: &mut dyn FnMut(Rows),
) -> Result<()> {
    let (comm, team, width) = (&system.machine.comm, &system.machine.team, columns.len());
    let stores = system.blocks.iter().map(|block| &block.store);
    let pieces: Vec<_> =
        stores.flat_map(|store| (0..store.owned).step_by(ROWS_PER_ROUND).map(move |first| (store, first))).collect();
    let (mut values, ranks) = (Vec::new(), comm.size());
    for round in 0..over_ranks(comm, ReduceOperation::Max, pieces.len() as u64) as usize {
        let mut count = 0;
        if let Some(&(store, first)) = pieces.get(round) {
            count = ROWS_PER_ROUND.min(store.owned - first);
            let array = if from_spare { &store.spare } else { &store.columns };
            values.resize(width * count, 0.0);
            for (values, &column) in values.chunks_mut(count).zip(columns) {
                array.download(&store.stream, values, [column, first], count)?;
            }
        }
        let rows = Rows { values: &values, count, strides: [1, count] };
        if ranks == 1 {
            arrive(rows);
            continue;
        }
        let parts = team.map(&rows.ranges(team), |range| {
            let mut by_rank = vec![Vec::new(); ranks];
            for row in range.clone() {
                by_rank[host.home_rank(rows.get(row, 0) as u64)].extend((0..width).map(|column| rows.get(row, column)));
            }
            by_rank
        });
        let for_rank = |rank: usize| Vec::from_iter(parts.iter().map(|by_rank| &by_rank[rank][..])).concat();
        let mut outgoing = Vec::from_iter((0..ranks).map(for_rank));
        let mut records = std::mem::take(&mut outgoing[comm.rank()]);
        comm.deliver_lists(&outgoing, &mut records);
        arrive(Rows { values: &records, count: records.len() / width, strides: [width, 1] });
    }
    Ok(())
}

/// Does as [`send_rows_home`], one atom at a time.
pub fn send_home<const N: usize>(
    system: &DeviceSystem,
    host: &HostAtoms,
    from_spare: bool,
    columns: [usize; N],
    mut arrive: impl FnMut(&[f64; N]),
) -> Result<()> {
    send_rows_home(system, host, from_spare, &columns, &mut |rows| {
        (0..rows.count).for_each(|row| arrive(&std::array::from_fn(|column| rows.get(row, column))))
    })
}

/// Stores `rows` in their `atoms`. After its id, a row has the vectors that start at the `first_columns` of a block.
fn store_vectors(team: &ThreadTeam, rows: &Rows, first_columns: &[usize], atoms: &mut [Atom]) {
    let Some((least, last)) = atoms.first().zip(atoms.last()).map(|(first, last)| (first.id, last.id)) else { return };
    let is_gapless = last - least == atoms.len() as u64 - 1;
    let index = |row: usize| match rows.get(row, 0) as u64 {
        id if is_gapless => (id - least) as usize,
        id => index_among(atoms, id).expect("the atom was loaded from here"),
    };
    // Each thread then has one part of the atoms to itself, and needs the rows of that part.
    let ranges = rows.ranges(team);
    let length = atoms.len().div_ceil(ranges.len().max(1)).next_power_of_two();
    let moves = team.map(&ranges, |range| {
        let mut by_part = vec![Vec::new(); ranges.len()];
        for (row, index) in range.clone().map(|row| (row, index(row))) {
            by_part[index >> length.ilog2()].push((row, index & (length - 1)));
        }
        by_part
    });
    let parts = Vec::from_iter(atoms.chunks_mut(length).map(Mutex::new));
    let store_part = |part: usize| {
        let mut atoms = parts[part].lock().expect("a panic ends the job");
        for &(row, index) in moves.iter().flat_map(|by_part| &by_part[part]) {
            let atom = &mut atoms[index];
            for (number, &first_column) in first_columns.iter().enumerate() {
                let vector = [1, 2, 3].map(|axis| rows.get(row, 3 * number + axis));
                match first_column {
                    POSITION => atom.position = vector,
                    VELOCITY => atom.velocity = vector,
                    FORCE => atom.force = vector,
                    IMAGE => atom.image = vector.map(|image| image as i32),
                    _ => atom.position_at_build = vector,
                }
            }
        }
    };
    team.for_each(parts.len(), store_part, || {});
}

impl Dynamics {
    /// Copies the named columns of the fixes and force terms into `host`, for a checkpoint or a later run.
    pub fn collect_columns(&mut self, host: &mut HostAtoms) -> Result<()> {
        self.collectively(|Self { system, .. }| {
            for (name, first) in system.layout.named.iter() {
                let mut vectors = Vec::with_capacity(host.atoms.len());
                let arrive = |&[id, value @ ..]: &[f64; 4]| vectors.push(AtomVector { id: id as u64, value });
                send_home(system, host, false, [ID, first, first + 1, first + 2], arrive)?;
                vectors.sort_unstable_by_key(|vector| vector.id);
                host.columns.insert(name.into(), vectors);
            }
            Ok(())
        })
    }

    /// Copies the cell into `host`, with the atoms' positions, velocities, forces, positions at the latest list build
    /// and image flags. It costs as much as many time steps.
    pub fn collect(&mut self, host: &mut HostAtoms) -> Result<()> {
        self.collect_vectors(host, MovingVectors::ALL)
    }

    /// Copies the cell into `host`, with only the `wanted` vectors of the atoms.
    pub fn collect_vectors(&mut self, host: &mut HostAtoms, wanted: MovingVectors) -> Result<()> {
        let (first_columns, mut atoms) = (wanted.first_columns(), std::mem::take(&mut host.atoms));
        let columns = Vec::from_iter([ID].into_iter().chain(first_columns.iter().flat_map(|&first| first..first + 3)));
        let sent = self.collectively(|Self { system, .. }| {
            let arrive = &mut |rows: Rows| store_vectors(&system.machine.team, &rows, &first_columns, &mut atoms);
            send_rows_home(system, host, false, &columns, arrive)
        });
        (host.atoms, host.cell) = (atoms, *self.cell());
        sent
    }
}
