//! New neighbour lists: atoms are wrapped, migrate and are sorted, and then get their ghosts and lists.

pub mod balance;
pub mod ghosts;
mod migration;
mod picker;
pub mod post;
pub mod search;

use super::backend::{Bins, MOST_NEIGHBORS, Status};
use super::faults::{self, Fault};
use super::frame::FRAME;
use super::pass::Pass;
use super::program::{Input, Target, Value, floor};
use super::registry::{PROBES, SPARE_COLUMNS};
use super::shape::{ANCHOR, ID, IMAGE, POSITION, RENEWED};
use super::system::{Block, Compiled, System};
use crate::error::Result;
use crate::math::{Real, Vector};
use balance::Balancer;
use ghosts::Ghosts;
use migration::Migration;
use search::Reach;

/// The ghost layer grows by this factor until all bonded partners are in it,
const GROWTH: f64 = 1.25;
/// up to this many times its first width, or this length if that is more.
const MOST_GROWTH: f64 = 3.0;
const LONGEST_BOND: f64 = 12.0;
/// The columns that one pass of a sort moves, which a thread holds all at once.
const MOVED_AT_ONCE: usize = 40;

pub struct Neighbors {
    pub balancer: Balancer,
    pub ghosts: Ghosts,
    pub reach: Reach,
    /// The step and the cell's volume at which the lists were built.
    pub built: (u64, f64),
    pub builds: u64,
    migration: Option<Migration>,
    widest: f64,
    /// By block, the entries that each list has room for.
    room: Vec<usize>,
    passes: Passes,
}

struct Passes {
    wrap: Compiled,
    order: Vec<Compiled>,
    mark: Option<Compiled>,
}

impl Passes {
    /// They keep the forces and anchors if they are `carrying`.
    fn new(system: &mut System, carrying: bool) -> Result<Self> {
        let (shape, periodic) = (system.shape.clone(), system.cell().periodic);
        let wrap = Pass::plain(|sketch| {
            let fractional = FRAME.fractional(sketch, sketch.vector(POSITION));
            let turns =
                Vector([0, 1, 2].map(|axis| if periodic[axis] { floor(fractional[axis]) } else { Value::of(0.0) }));
            let wrapped =
                |column| (0..3).fold(sketch.vector(column), |x, edge| x.plus(FRAME.edges(sketch)[edge], -turns[edge]));
            [POSITION]
                .into_iter()
                .chain(carrying.then_some(ANCHOR))
                .for_each(|column| sketch.put_vector(column, wrapped(column)));
            sketch.put_vector(IMAGE, sketch.vector(IMAGE) + turns);
            FRAME.mark(sketch, wrapped(POSITION), None);
        });
        let moved: Vec<_> = (0..shape.columns).filter(|column| carrying || !RENEWED.contains(column)).collect();
        let order = |(number, columns): (usize, &[usize])| {
            Pass::plain(|sketch| {
                let atom = sketch.line(SPARE_COLUMNS, sketch.line(PROBES, sketch.get(Input::Row)).get(3));
                columns.iter().for_each(|&column| sketch.put(Target::Column(column), atom.get(column)));
                if number > 0 {
                    return;
                }
                let position = Vector([0, 1, 2].map(|axis| atom.get(POSITION + axis)));
                if !carrying {
                    sketch.put_vector(ANCHOR, position);
                }
                FRAME.mark(sketch, position, Some(atom.get(ID)));
                shape.publish(sketch, position, None, |column| atom.get(column));
                let from_middle =
                    FRAME.fractional(sketch, position).0.map(|fraction| (fraction - Value::of(0.5)).abs());
                let fixed = (0..3).filter(|&axis| !periodic[axis]);
                faults::report(
                    sketch,
                    fixed.map(|axis| (Fault::Outside, from_middle[axis].less(Value::of(0.5 + 1e-12)))),
                );
            })
        };
        let mark = (system.all_blocks() > 1)
            .then(|| system.compile(Pass::plain(|sketch| FRAME.mark(sketch, sketch.vector(POSITION), None))));
        let order =
            moved.chunks(MOVED_AT_ONCE).enumerate().map(|chunk| system.compile(order(chunk))).collect::<Result<_>>()?;
        Ok(Self { mark: mark.transpose()?, wrap: system.compile(wrap)?, order })
    }
}

impl Neighbors {
    /// Takes the atoms to their blocks from whichever they are in, and builds the first lists, with `room` for so many
    /// entries. If it is `carrying`, forces and anchors are kept. Every rank calls this.
    pub fn new(system: &mut System, balancer: Balancer, reach: Reach, room: usize, carrying: bool) -> Result<Self> {
        let migration = |system: &mut System| (system.all_blocks() > 1).then(|| Migration::new(system)).transpose();
        let mut neighbors = Self {
            balancer,
            ghosts: Ghosts::new(system)?,
            reach,
            built: (system.step, system.cell().volume()),
            builds: 0,
            migration: migration(system)?,
            widest: (MOST_GROWTH * system.width).max(LONGEST_BOND),
            room: vec![room; system.blocks.len()],
            passes: Passes::new(system, carrying)?,
        };
        neighbors.gather(system)?;
        // Most atoms may have moved, for which there need never be room again.
        neighbors.migration = migration(system)?;
        for Block { store, .. } in
            system.blocks.iter_mut().filter(|block| block.store.columns.pitch > block.store.owned * 5 / 4)
        {
            store.spare.resize(&store.stream, store.owned, 0)?;
            store.columns.resize(&store.stream, store.owned, store.owned)?;
        }
        neighbors.list(system)?;
        neighbors.passes = Passes::new(system, false)?;
        Ok(neighbors)
    }

    /// Every rank calls this.
    pub fn rebuild(&mut self, system: &mut System) -> Result<()> {
        if system.all_blocks() > 1 {
            self.balancer.update(system)?;
        }
        self.gather(system)?;
        self.list(system)?;
        (self.built, self.builds) = ((system.step, system.cell().volume()), self.builds + 1);
        Ok(())
    }

    /// The square of the distance from its anchor beyond which an atom calls for new lists. A barostat moves the
    /// anchors too, and so shrinks or widens the skin.
    pub fn threshold(&self, system: &System, skin: f64) -> f64 {
        let (reach, strain) = (&self.reach, (system.cell().volume() / self.built.1).cbrt() - 1.0);
        // The longest list loses most as the cell shrinks, and the shortest gains least as it grows.
        let half = 0.5 * (skin + (reach.longest * strain).min(reach.shortest * strain));
        if half < 0.0 { -1.0 } else { half * half }
    }

    fn bins(&self, system: &System, block: usize) -> Bins {
        search::bins(
            system,
            self.balancer.partition.boxes[system.own_blocks().start + block],
            system.blocks[block].store.owned,
        )
    }

    /// Gives each block its atoms, in order, with their sites and marks.
    fn gather(&mut self, system: &mut System) -> Result<()> {
        system.blocks.iter().try_for_each(|block| block.store.clear_status())?;
        system.run(self.passes.wrap)?;
        if let Some((migration, mark)) = self.migration.as_mut().zip(self.passes.mark) {
            migration.run(system, &self.balancer.partition)?;
            system.blocks.iter_mut().try_for_each(|block| block.store.reserve_sites(block.store.owned, 0))?;
            system.run(mark)?;
        }
        for number in 0..system.blocks.len() {
            let (bins, Block { store, backend, .. }) = (self.bins(system, number), &mut system.blocks[number]);
            backend.sort(store, &bins, store.owned)?;
            store.owned -= self.migration.as_ref().map_or(0, |migration| migration.departed(number));
            std::mem::swap(&mut store.columns, &mut store.spare);
        }
        self.passes.order.iter().try_for_each(|&pass| system.run(pass))
    }

    fn list(&mut self, system: &mut System) -> Result<()> {
        loop {
            self.ghosts.choose(system, &self.balancer.partition)?;
            for number in 0..system.blocks.len() {
                let (bins, Block { store, backend, .. }) = (self.bins(system, number), &mut system.blocks[number]);
                backend.sort(store, &bins, store.owned + store.ghosts)?;
                self.list_block(system, number)?;
            }
            system.fetch()?;
            while self.make_room(system)? {
                system.fetch()?;
            }
            let report = system.agree(None)?;
            if report.is_crowded {
                return Err(faults::of_crowd(system));
            }
            if !report.lacks_partner {
                return Ok(());
            }
            if system.width >= self.widest {
                return Err(faults::of_missing_partner(system));
            }
            system.width = (GROWTH * system.width).min(self.widest);
            self.gather(system)?;
        }
    }

    fn list_block(&self, system: &mut System, number: usize) -> Result<()> {
        let search = search::search(system, &system.blocks[number].store, &self.reach, self.bins(system, number));
        let Block { store, backend, .. } = &mut system.blocks[number];
        backend.list(store, &search, self.room[number])
    }

    /// Builds those lists again that did not fit, and says whether there were any.
    fn make_room(&mut self, system: &mut System) -> Result<bool> {
        let mut any = false;
        for number in 0..system.blocks.len() {
            let Block { status, store, .. } = &system.blocks[number];
            let longest = (!status.longest >> 32) as usize;
            if (1..=MOST_NEIGHBORS).contains(&longest) && status.fault == Status::NONE {
                self.room[number] = (longest + longest / 8 + 4).min(MOST_NEIGHBORS);
                store.clear_status()?;
                self.list_block(system, number)?;
                any = true;
            }
        }
        Ok(any)
    }
}
