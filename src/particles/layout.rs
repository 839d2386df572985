//! The columns that a block stores for each atom. All are f64, which holds whole numbers such as ids exactly.

use super::{Arithmetic, KernelBuilder, Target, Value};
use crate::math::{Precision, Real, Vector};
use std::ops::Range;

pub const POSITION: usize = 0;
pub const VELOCITY: usize = 3;
/// How often the atom has been wrapped into the cell along each edge: LAMMPS's image flags.
pub const IMAGE: usize = 6;
/// The id is 0 in the row of an atom that has migrated to another block.
pub const ID: usize = 9;
pub const FORCE: usize = 10;
pub const POSITION_AT_BUILD: usize = 13;
pub const TYPE: usize = 16;
pub const MASS: usize = 17;
/// A bit for each group that the atom is in.
pub const GROUPS: usize = 18;
pub const CHARGE: usize = 19;
/// The [`NamedColumns`] start here. Links follow them, then bonded terms, and then the minimiser's vectors.
pub(super) const FIRST_NAMED: usize = 20;

/// The columns that are computed anew after a list build, so that its sort need not move them.
pub const RECOMPUTED: Range<usize> = FORCE..TYPE;

/// The per-atom state that fixes and force terms have asked for: a vector of three columns under each name.
///
/// The columns migrate and are sorted with their atoms. They start from the values of the same name in
/// [`HostAtoms::columns`](super::HostAtoms::columns), or from 0, and reach checkpoints and later runs through the host.
#[derive(Clone, Debug, Default)]
pub struct NamedColumns {
    names: Vec<String>,
}

impl NamedColumns {
    /// Adds a vector, and returns its first column. Vectors that are added one after another are adjacent.
    /// The `name` must hold a space, as in `dipoles 001`, which keeps it apart from the ids of a script's computes.
    pub fn add(&mut self, name: String) -> usize {
        assert!(name.contains(' ') && !self.names.contains(&name), "`{name}` cannot name another column");
        self.names.push(name);
        self.end() - 3
    }

    /// The name and the first column of each vector.
    pub fn iter(&self) -> impl Iterator<Item = (&str, usize)> {
        self.names.iter().map(String::as_str).zip((FIRST_NAMED..).step_by(3))
    }

    pub fn end(&self) -> usize {
        FIRST_NAMED + 3 * self.names.len()
    }
}

/// The columns of one kind of bonded term, such as angles. Each column holds one term of the atom, with this many `members`.
#[derive(Clone, Debug)]
pub struct TermColumns {
    pub members: usize,
    pub columns: Range<usize>,
}

/// The layout of the atoms' data in one run, which all kernels are compiled for.
#[derive(Clone, Debug)]
pub struct AtomLayout {
    pub arithmetic: Arithmetic,
    pub types: usize,
    /// Whether the scalar of a packed position is the charge.
    pub charged: bool,
    pub named: NamedColumns,
    /// The number of columns for links, each of which names a bonded partner by its id.
    pub links: usize,
    pub families: Vec<TermColumns>,
    pub columns: usize,
}

impl AtomLayout {
    pub fn first_link(&self) -> usize {
        self.named.end()
    }

    pub fn is_mixed(&self) -> bool {
        self.arithmetic == Arithmetic::Mixed
    }

    pub fn precision(&self) -> Precision {
        self.arithmetic.precision()
    }

    pub fn type_bits(&self) -> u32 {
        self.types.next_power_of_two().ilog2()
    }

    /// The number of 16-byte records in a packed position. Each lies in its own plane of the array.
    pub fn planes(&self) -> usize {
        if self.is_mixed() { 1 } else { 2 }
    }

    /// Moves the atom: writes its position to its columns, and for its neighbours to see.
    pub fn put_position(&self, kernel: &KernelBuilder, position: Vector<Value>) {
        kernel.put_vector(POSITION, position);
        self.put_packed_position(kernel, position, None, |column| kernel.column(column));
    }

    /// Writes the atom's next packed position. The `scalar` defaults to the charge. `column` reads the atom's columns.
    pub fn put_packed_position(
        &self,
        kernel: &KernelBuilder,
        position: Vector<Value>,
        scalar: Option<Value>,
        column: impl Fn(usize) -> Value,
    ) {
        let read = |is_used: bool, number| if is_used { column(number) } else { Value::of(0.0) };
        let rest = [scalar.unwrap_or_else(|| read(self.charged, CHARGE)), read(self.types > 1, TYPE)];
        let parts = position.0.into_iter().chain(rest);
        (0..).zip(parts).for_each(|(part, value)| kernel.put(Target::PackedPosition(part), value));
    }
}
