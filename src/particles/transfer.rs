//! Atoms on their way between the roll and the devices, through bounded buffers.

use super::shape::{ANCHOR, CHARGE, FORCE, GROUPS, ID, IMAGE, MASS, POSITION, TYPE, VELOCITY};
use super::system::System;
use super::topology::Topology;
use super::{AtomVector, Roll};
use crate::comm::Operation;
use crate::domain::Partition;
use crate::error::Result;

const ROWS_AT_ONCE: usize = 1 << 16;

/// Puts each atom at home here on a device of this rank: the right one, if that is among them.
/// `at_anchors` puts it where its lists were built, and its position in place of the anchor.
pub fn load(
    system: &mut System,
    roll: &Roll,
    topology: &Topology,
    partition: &Partition,
    at_anchors: bool,
) -> Result<()> {
    let boxes: Vec<_> = system.own_blocks().map(|block| partition.open_box(block)).collect();
    let mut places = vec![Vec::new(); boxes.len()];
    for (place, atom) in roll.atoms.iter().enumerate() {
        let owner = (boxes.len() > 1).then(|| {
            let fraction = roll.cell.fractional(atom.position);
            boxes.iter().position(|[low, high]| (0..3).all(|a| (low[a]..high[a]).contains(&fraction[a])))
        });
        places[owner.flatten().unwrap_or(place % boxes.len())].push(place);
    }
    let (columns, first_link) = (system.shape.columns, system.shape.first_link());
    let named: Vec<_> =
        system.shape.named.iter().filter_map(|(name, first)| Some((first, roll.columns.get(name)?))).collect();
    for (block, places) in system.blocks.iter_mut().zip(places) {
        let store = &mut block.store;
        store.reserve_atoms(places.len())?;
        store.reserve_sites(places.len(), 0)?;
        let mut values = vec![0.0; columns * places.len().min(ROWS_AT_ONCE)];
        for places in places.chunks(ROWS_AT_ONCE) {
            let values = &mut values[..columns * places.len()];
            values.fill(0.0);
            for (row, &place) in places.iter().enumerate() {
                let atom = &roll.atoms[place];
                let mut put = |first: usize, parts: &[f64]| {
                    (first..).zip(parts).for_each(|(column, &part)| values[column * places.len() + row] = part)
                };
                put(if at_anchors { ANCHOR } else { POSITION }, &atom.position);
                put(if at_anchors { POSITION } else { ANCHOR }, &atom.anchor);
                put(VELOCITY, &atom.velocity);
                put(FORCE, &atom.force);
                put(IMAGE, &atom.image.map(f64::from));
                let scalars = [
                    (ID, atom.id as f64),
                    (TYPE, atom.kind.into()),
                    (MASS, roll.mass(atom)),
                    (GROUPS, atom.groups.into()),
                    (CHARGE, atom.charge),
                ];
                scalars.into_iter().for_each(|(column, value)| put(column, &[value]));
                put(first_link, topology.values(place));
                for &(first, vectors) in &named {
                    if let Ok(found) = vectors.binary_search_by_key(&atom.id, |vector| vector.id) {
                        put(first, &vectors[found].value);
                    }
                }
            }
            let to = (&store.columns.buffer, store.columns.window(0, store.owned));
            store.stream.upload(to, bytemuck::cast_slice(values), [places.len() * size_of::<f64>(), columns, 1])?;
            store.owned += places.len();
        }
    }
    Ok(())
}

/// Takes some `columns` of every atom, or of the `spare` ones, to its home. The first must hold its id.
/// Every rank calls this.
pub fn send_home<const N: usize>(
    system: &System,
    roll: &Roll,
    (spare, columns): (bool, [usize; N]),
    mut arrive: impl FnMut(&[f64; N]),
) -> Result<()>
where
    [f64; N]: bytemuck::Pod,
{
    let comm = &system.machine.comm;
    let stores = system.blocks.iter().map(|block| &block.store);
    let pieces: Vec<_> =
        stores.flat_map(|store| (0..store.owned).step_by(ROWS_AT_ONCE).map(move |first| (store, first))).collect();
    let mut rounds = [pieces.len() as i64];
    comm.all_reduce(&mut rounds, Operation::Max);
    let mut values = Vec::new();
    for round in 0..rounds[0] as usize {
        let mut records = Vec::new();
        if let Some(&(store, first)) = pieces.get(round) {
            let rows = ROWS_AT_ONCE.min(store.owned - first);
            values.resize(N * rows, 0.0);
            for (values, column) in values.chunks_mut(rows).zip(columns) {
                if spare { &store.spare } else { &store.columns }.download(
                    &store.stream,
                    values,
                    [column, first],
                    rows,
                )?;
            }
            records.extend((0..rows).map(|row| std::array::from_fn(|column| values[column * rows + row])));
        }
        comm.deliver(records, |record: &[f64; N]| roll.home(record[0] as u64)).iter().for_each(&mut arrive);
    }
    Ok(())
}

/// Copies the named columns into `roll`. Every rank calls this.
pub fn collect_columns(system: &System, roll: &mut Roll) -> Result<()> {
    for (name, first) in system.shape.named.iter() {
        let mut vectors = Vec::with_capacity(roll.atoms.len());
        send_home(system, roll, (false, [ID, first, first + 1, first + 2]), |&[id, value @ ..]| {
            vectors.push(AtomVector { id: id as u64, value })
        })?;
        vectors.sort_unstable_by_key(|vector| vector.id);
        roll.columns.insert(name.into(), vectors);
    }
    Ok(())
}

/// Brings the `roll` up to date. Every rank calls this.
pub fn collect(system: &System, roll: &mut Roll) -> Result<()> {
    const VECTORS: [usize; 5] = [POSITION, VELOCITY, FORCE, ANCHOR, IMAGE];
    let columns = std::array::from_fn(|n| n.checked_sub(1).map_or(ID, |n| VECTORS[n / 3] + n % 3));
    let mut atoms = std::mem::take(&mut roll.atoms);
    let sent = send_home(system, roll, (false, columns), |values: &[f64; 16]| {
        let place = super::roll::place_among(&atoms, values[0] as u64).expect("the atom came from this roll");
        let atom = &mut atoms[place];
        let image: [f64; 3];
        [atom.position, atom.velocity, atom.force, atom.anchor, image] =
            std::array::from_fn(|n| values[1..].as_chunks().0[n]);
        atom.image = image.map(|image| image as i32);
    });
    (roll.atoms, roll.cell) = (atoms, *system.cell());
    sent
}
