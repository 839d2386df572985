//! Copies atoms between the hosts, where ranks own them by id (their *home*), and the devices, which own by position.

use super::bonded_columns::BondedColumns;
use super::host_atoms::{index_among, over_ranks};
use super::layout::{CHARGE, FORCE, GROUPS, ID, IMAGE, MASS, POSITION, POSITION_AT_BUILD, TYPE, VELOCITY};
use super::{AtomVector, DeviceSystem, Dynamics, HostAtoms};
use crate::comm::ReduceOperation;
use crate::domain::Partition;
use crate::error::Result;

/// The most atoms in one copy, which bounds the buffers on the host.
const ROWS_AT_ONCE: usize = 1 << 16;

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

/// Calls `arrive` on each atom's home rank with these `columns`, the first of which must hold the id. They are taken from
/// the spare columns if `from_spare`. Every rank calls this.
pub fn send_home<const N: usize>(
    system: &DeviceSystem,
    host: &HostAtoms,
    from_spare: bool,
    columns: [usize; N],
    mut arrive: impl FnMut(&[f64; N]),
) -> Result<()>
where
    [f64; N]: bytemuck::Pod,
{
    let (comm, stores) = (&system.machine.comm, system.blocks.iter().map(|block| &block.store));
    let pieces: Vec<_> =
        stores.flat_map(|store| (0..store.owned).step_by(ROWS_AT_ONCE).map(move |first| (store, first))).collect();
    let mut values = Vec::new();
    for round in 0..over_ranks(comm, ReduceOperation::Max, pieces.len() as u64) as usize {
        let mut records = Vec::new();
        if let Some(&(store, first)) = pieces.get(round) {
            let rows = ROWS_AT_ONCE.min(store.owned - first);
            let array = if from_spare { &store.spare } else { &store.columns };
            values.resize(N * rows, 0.0);
            for (values, column) in values.chunks_mut(rows).zip(columns) {
                array.download(&store.stream, values, [column, first], rows)?;
            }
            records.extend((0..rows).map(|row| std::array::from_fn(|column| values[column * rows + row])));
        }
        comm.deliver(records, |record: &[f64; N]| host.home_rank(record[0] as u64)).iter().for_each(&mut arrive);
    }
    Ok(())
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
        const VECTORS: [usize; 5] = [POSITION, VELOCITY, FORCE, POSITION_AT_BUILD, IMAGE];
        let columns = std::array::from_fn(|n| n.checked_sub(1).map_or(ID, |n| VECTORS[n / 3] + n % 3));
        let mut atoms = std::mem::take(&mut host.atoms);
        let arrive = |[id, vectors @ ..]: &[f64; 16]| {
            let index = index_among(&atoms, *id as u64).expect("the atom was loaded from here");
            let (atom, vectors) = (&mut atoms[index], vectors.as_chunks::<3>().0);
            [atom.position, atom.velocity, atom.force, atom.position_at_build] = std::array::from_fn(|n| vectors[n]);
            atom.image = vectors[4].map(|image| image as i32);
        };
        let sent = self.collectively(|dynamics| send_home(&dynamics.system, host, false, columns, arrive));
        (host.atoms, host.cell) = (atoms, *self.cell());
        sent
    }
}
