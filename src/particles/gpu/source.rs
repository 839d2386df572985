//! Generates the CUDA source of the particle kernels. Only numbers are spliced into it, never text from the input.

use super::{BinSort, PassLists};
use crate::codegen::graph::{Node, NodeId, Operation};
use crate::comm::NodeSignals;
use crate::device::KernelSource;
use crate::particles::EntryType;
use crate::particles::backend::{
    self, BlockReduction, GhostPacking, MOST_NEIGHBORS, NeighborSearch, PassLaunch, RegionSelection,
};
use crate::particles::bonded_columns::{ID_SHIFT, LINK_BITS, NEEDED, OWN_LINK};
use crate::particles::layout::{self, AtomLayout};
use crate::particles::pass::{CACHED_PER_PAIR, Loop, MOST_SUMS, Over, PRUNED_LISTS, Pass, TABLE_SLOTS};
use crate::particles::program::{AtomProgram, EntryAddress, Input, Target};
use crate::particles::store::RECORD;
use std::fmt::Write;

pub const THREADS: usize = 128;
pub const WARP: usize = 32;
/// A loop with more 32-bit values than this needs all the registers that a thread can have.
const LONG_LOOP: usize = 1200;

macro_rules! cuda_file {
    ($name:literal) => {
        include_str!(concat!("../../../kernels/particles/", $name))
    };
}

/// In tests, CUDA assertions that a structure has the size that it has in Rust, and its members the same offsets.
/// NVRTC lacks `offsetof`, and the intrinsic that stands in for it is not documented, so users' kernels go without.
macro_rules! same_layout {
    ($name:ident: $($member:ident)+) => {{
        let (name, size) = (stringify!($name), size_of::<$name>());
        let offsets = [$((stringify!($member), std::mem::offset_of!($name, $member))),+];
        let offsets = offsets.map(|(member, offset)| format!(" && __INTADDR__(&(({name}*)0)->{member}) == {offset}"));
        if cfg!(test) { format!("static_assert(sizeof({name}) == {size}{});\n", offsets.concat()) } else { String::new() }
    }};
}

/// The source of a kernel: the constants of the `layout`, further `constants`, the common headers and the `code`.
pub fn assemble(layout: &AtomLayout, constants: &[(&str, usize)], code: &str) -> KernelSource {
    let common = [
        ("MIXED", layout.is_mixed().into()),
        ("TYPE_BITS", layout.type_bits() as usize),
        ("LINKS", layout.links),
        ("THREADS", THREADS),
        ("LABEL_SHIFT", backend::LABEL_SHIFT as usize),
        ("PRUNED_LISTS", PRUNED_LISTS),
        ("POSITION", layout::POSITION),
        ("ID", layout::ID),
        ("GROUPS", layout::GROUPS),
        ("FIRST_LINK", layout.first_link()),
    ];
    let mut text = String::new();
    common.iter().chain(constants).for_each(|(name, value)| _ = writeln!(text, "constexpr int {name} = {value};"));
    let text = text + cuda_file!("../platform.cuh") + cuda_file!("atoms.cuh") + code;
    KernelSource { text, threads: THREADS, shared_bytes: 0 }
}

/// The kernels that do not depend on the forces: `total`, `select`, `ghosts`, `lists` by threads and by warps, and the
/// five stages of `bins`.
pub fn common_kernels(layout: &AtomLayout) -> Vec<KernelSource> {
    let select = cuda_file!("select.cu").to_owned() + &same_layout!(RegionSelection: regions origin inner region_count);
    let ghosts = cuda_file!("ghosts.cu").to_owned() + &same_layout!(GhostPacking: regions per_unit payload chunks);
    let lists = cuda_file!("lists.cu").to_owned() + &same_layout!(NeighborSearch: status bins radius half_cell dropped);
    let bins = cuda_file!("bins.cu").to_owned() + &same_layout!(BinSort: starts members bins count);
    let of_lists = [("NEEDED", NEEDED as usize), ("ID_SHIFT", ID_SHIFT as usize), ("MOST_NEIGHBORS", MOST_NEIGHBORS)];
    let stages = Vec::from_iter(["COUNT", "MEASURE", "SCAN", "SCATTER", "ORDER"].into_iter().zip(0..));
    let mut sources = Vec::from([cuda_file!("total.cu"), &select, &ghosts].map(|code| assemble(layout, &[], code)));
    sources.extend([0, 1].map(|by_warp| assemble(layout, &[&of_lists[..], &[("BY_WARP", by_warp)]].concat(), &lists)));
    sources.extend((0..stages.len()).map(|n| assemble(layout, &[&stages[..], &[("STAGE", n)]].concat(), &bins)));
    sources
}

/// The kernels that combine and that post the records of a reduction over blocks.
pub fn reductions(layout: &AtomLayout) -> [KernelSource; 2] {
    const _: () = assert!(MOST_SUMS <= WARP);
    let code = cuda_file!("reduce.cu").to_owned() + &same_layout!(BlockReduction: records largest round);
    let of_kind = |posts| assemble(layout, &[("POSTS", posts), ("RECORD_BYTES", NodeSignals::RECORD_BYTES)], &code);
    [0, 1].map(|posts| KernelSource { threads: WARP, ..of_kind(posts) })
}

/// The kernel of a `pass`, in which this many `lanes` share each row.
pub fn of_pass(layout: &AtomLayout, pass: &Pass, lanes: usize) -> KernelSource {
    let gather: String = pass.loops.iter().map(|each| of_loop(layout, each)).collect();
    let finish = Printer { program: &pass.finish, is_approximate: false };
    let code = format!(
        "{}{}\nINLINE void gather(Atom& atom) {{\n{gather}}}\n\n\
         INLINE void finish(const Atom& atom, double (&totals)[TOTALS + 1]) {{\nusing real = double;\n{}{}}}\n\n{}",
        cuda_file!("pass.cuh"),
        cuda_file!("loops.cuh"),
        finish.values(|_| true),
        finish.outputs(),
        cuda_file!("pass.cu")
    ) + &same_layout!(PassLaunch: packed_pitch status step far first_row end_row tables)
        + &same_layout!(PassLists: partial_sums pruned groups);
    let words = |each: &Loop| each.program.nodes.len() * if each.program.is_f32 { 1 } else { 2 };
    let is_long = pass.uses_pruned_lists() && pass.loops.iter().any(|each| words(each) > LONG_LOOP);
    let constants = [
        ("TABLE_SLOTS", TABLE_SLOTS),
        ("PARAMETERS", pass.parameters.len().max(1)),
        ("GATHERED", MOST_SUMS),
        ("TOTALS", pass.totals().count),
        ("IS_MAXIMUM", pass.totals().largest as usize),
        ("LINK_BITS", LINK_BITS as usize),
        ("OWN_LINK", OWN_LINK as usize),
        ("BLOCKS_PER_SM", if is_long { 2 } else { 4 }),
        ("CACHED_PER_PAIR", CACHED_PER_PAIR),
        ("LANES", lanes),
    ];
    assemble(layout, &constants, &code)
}

/// The call of one loop of `loops.cuh`. Values that are the same in every iteration are computed before it.
fn of_loop(layout: &AtomLayout, each @ Loop { over, program }: &Loop) -> String {
    let used: u32 = program.targets().map(|target| if let Target::Running(n) = target { 1 << n } else { 0 }).sum();
    let writes_cache = program.targets().any(|target| target == Target::Cached(0));
    let call = match *over {
        Over::Neighbors if each.pruned_lists() == 0 => format!("over_neighbors<real, {used}>(atom, self"),
        Over::Neighbors => format!("prune_neighbors<real, {used}, {}>(atom, self", each.pruned_lists()),
        Over::Pruned(list) if program.inputs().any(|input| matches!(input, Input::Cached(_))) => {
            format!("over_cached<real, {used}, {list}>(atom, self")
        }
        Over::Pruned(list) => format!("over_pruned<real, {used}, {list}, {writes_cache}>(atom, self"),
        Over::Count(slot) => format!("over_count<real, {used}>(atom, atom.parameters.doubles[{}]", slot.0),
        Over::Terms(family) => {
            let layout::TermColumns { members, columns } = &layout.families[family];
            format!("over_terms<real, {used}, {members}, {}, {}>(atom, self", columns.start, columns.len())
        }
    };
    let printer = Printer { program, is_approximate: matches!(over, Over::Neighbors | Over::Pruned(_)) };
    let varies = program.varying();
    format!(
        "{{\nusing real = {};\nconst PackedPosition self = atom.position(atom.row);\n{}{call}, [&](auto& item, real (&running)[GATHERED]) {{\n{}{}}});\n}}\n",
        if program.is_f32 { "float" } else { "double" },
        printer.values(|id| !varies[id]),
        printer.values(|id| varies[id]),
        printer.outputs()
    )
}

/// Prints a program as CUDA statements, with the variable `v{id}` for each node.
struct Printer<'a> {
    program: &'a AtomProgram,
    /// Whether quotients may use the fast reciprocals of `platform.cuh`.
    is_approximate: bool,
}

impl Printer<'_> {
    /// The definitions of the `wanted` nodes.
    fn values(&self, wanted: impl Fn(NodeId) -> bool) -> String {
        let (mut text, mut loaded) = (String::new(), Vec::new());
        for (id, node) in self.program.nodes.iter().enumerate().filter(|&(id, _)| wanted(id)) {
            if let &Node::Input(Input::Entry(address)) = node {
                let (name, first) = piece(address);
                if !loaded.contains(&name) {
                    _ = writeln!(text, "    const auto {name} = {});", self.call("load", first));
                    loaded.push(name);
                }
            }
            let kind = if matches!(node, Node::Apply(Operation::Less, _)) { "bool" } else { "real" };
            _ = writeln!(text, "    const {kind} v{id} = {};", self.expression(node));
        }
        text
    }

    fn outputs(&self) -> String {
        let (mut text, mut packed, mut search, mut stores) = (String::new(), Vec::new(), Vec::new(), Vec::new());
        for &(target, id) in &self.program.outputs {
            _ = match target {
                Target::Running(number) => writeln!(text, "    running[{number}] = v{id};"),
                Target::Column(column) => writeln!(text, "    atom.column({column}) = v{id};"),
                Target::Resident(index) => writeln!(text, "    atom.launch.resident[{index}] = v{id};"),
                Target::Store(address) => {
                    // Of two stores to one entry, the later one counts.
                    stores.retain(|&(earlier, _)| earlier != address);
                    stores.push((address, id));
                    continue;
                }
                Target::Deposit(to) => writeln!(text, "    atom.deposit({}), v{id});", self.call("entry", to)),
                Target::Keep(list) => writeln!(text, "    item.keeps[{list}] = v{id};"),
                Target::Cached(number) => writeln!(text, "    item.cache.part[{number}] = v{id};"),
                Target::Sum(number) | Target::Largest(number) => writeln!(text, "    totals[{number}] = v{id};"),
                Target::Rebuild => writeln!(text, "    if (v{id} != 0) atom.request_rebuild();"),
                Target::Fault => writeln!(text, "    if (v{id} != 0) atom.fault(v{id});"),
                Target::PackedPosition(part) | Target::SearchPosition(part) => {
                    if target == Target::PackedPosition(part) { &mut packed } else { &mut search }.push((part, id));
                    continue;
                }
            };
        }
        // Adjacent entries are stored in pieces that are as large as their alignment allows.
        stores.sort_unstable_by_key(|(address, _)| (address.table.number, address.row, address.entry));
        while let Some(&(first @ EntryAddress { table, entry, .. }, _)) = stores.first() {
            let is_piece = |&count: &usize| {
                let last = EntryAddress { entry: entry + count - 1, ..first };
                count * table.element.bytes() <= RECORD
                    && [table.width, entry].iter().all(|offset| offset.is_multiple_of(count))
                    && stores.get(count - 1).is_some_and(|&(address, _)| address == last)
            };
            let count = [4, 2].into_iter().find(is_piece).unwrap_or(1);
            let values: String = stores.drain(..count).map(|(_, id)| format!(", v{id}")).collect();
            _ = writeln!(text, "    {}{values});", self.call("store", first));
        }
        for (action, mut parts) in [("put_packed_position", packed), ("put_search_position", search)] {
            parts.sort_unstable();
            let values = Vec::from_iter(parts.iter().map(|(_, id)| format!("v{id}"))).join(", ");
            text.extend((!parts.is_empty()).then(|| format!("    atom.{action}({{{values}}});\n")));
        }
        text
    }

    fn expression(&self, node: &Node<Input>) -> String {
        match node {
            Node::Constant(bits) => format!("__longlong_as_double({bits:#x}ull)"),
            Node::Input(input) => self.input(*input),
            Node::Apply(Operation::Div, operands) if self.is_approximate => self.quotient(operands[0], operands[1]),
            Node::Apply(operation, operands) => operation.in_cuda(operands),
        }
    }

    fn quotient(&self, numerator: NodeId, denominator: NodeId) -> String {
        let inverse = match &self.program.nodes[denominator] {
            Node::Apply(Operation::Sqrt, square) => format!("inverse_root(v{})", square[0]),
            _ => format!("reciprocal(v{denominator})"),
        };
        let is_one = self.program.nodes[numerator] == Node::Constant(1f64.to_bits());
        if is_one { inverse } else { format!("v{numerator} * {inverse}") }
    }

    fn input(&self, input: Input) -> String {
        match input {
            Input::Parameter(slot) if self.program.is_f32 => format!("atom.parameters.floats[{slot}]"),
            Input::Parameter(slot) => format!("atom.parameters.doubles[{slot}]"),
            Input::Resident(index) => format!("atom.launch.resident[{index}]"),
            Input::Column(column) => format!("atom.column({column})"),
            Input::Row => "atom.row".into(),
            Input::Member(group) => format!("atom.member({})", group.0),
            Input::Random { seed, offset, stream } => {
                format!("atom.random(atom.parameters.doubles[{seed}], atom.parameters.doubles[{offset}], {stream})")
            }
            Input::Entry(address) => {
                let (name, first) = piece(address);
                format!("{name}.part[{}]", address.entry - first.entry)
            }
            Input::Gathered(number) => format!("atom.gathered[{number}]"),
            Input::Running(number) => format!("running[{number}]"),
            Input::Offset { member, axis } => format!("item.offset[{member}][{axis}]"),
            Input::OwnType => "self.type()".into(),
            Input::OwnScalar => "self.scalar()".into(),
            Input::OtherType => "item.other.type()".into(),
            Input::OtherScalar => "item.other.scalar()".into(),
            Input::RowOf(member) => format!("item.row[{member}]"),
            Input::Cached(number) => format!("item.cache.part[{number}]"),
            Input::Label => "item.label".into(),
            Input::Role => "item.role".into(),
        }
    }

    /// The call of a `method` of `Atom` on an entry of a table, without its closing parenthesis.
    fn call(&self, method: &str, EntryAddress { table, row, entry }: EntryAddress) -> String {
        let index = match self.program.nodes[row] {
            Node::Input(whole @ (Input::Row | Input::RowOf(_) | Input::Label)) => self.input(whole),
            _ => format!("unsigned(v{row})"),
        };
        format!("atom.{method}<{}, {}>({}, {index}, {entry}", type_of(table.element), table.width, table.number)
    }
}

/// The variable for the aligned piece of a row that holds an entry, and its first entry: `IN_PIECE` in `atoms.cuh`.
fn piece(address @ EntryAddress { table, row, entry }: EntryAddress) -> (String, EntryAddress) {
    let entry = entry - entry % ((1 << (table.row_bytes() | RECORD).trailing_zeros()) / table.element.bytes());
    (format!("p{}_{row}_{entry}", table.number), EntryAddress { entry, ..address })
}

pub fn type_of(element: EntryType) -> &'static str {
    match element {
        EntryType::F64 => "double",
        EntryType::F32 => "float",
        EntryType::U32 => "unsigned",
        EntryType::I32 => "int",
        EntryType::I64 => "int64",
    }
}
