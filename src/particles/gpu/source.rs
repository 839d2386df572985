//! CUDA source for a block's kernels. Only numbers are ever spliced in.

use crate::device::KernelSource;
use crate::math::graph::{Id, Node, Operation};
use crate::particles::backend::MOST_NEIGHBORS;
use crate::particles::pass::{Loop, MOST_SUMS, Over, Pass, TABLE_SLOTS};
use crate::particles::program::{Input, Place, Program, Target};
use crate::particles::registry::Element;
use crate::particles::shape::{self, Shape};
use crate::particles::topology::{LINK_BITS, NEEDED, OWN_LINK};
use std::fmt::Write;

pub const THREADS: usize = 128;
/// The launches of `kernels/particles/bins.cu`, in order.
pub const STAGES: [&str; 5] = ["COUNT", "MEASURE", "SCAN", "SCATTER", "ORDER"];

fn assemble(shape: &Shape, constants: &[(&str, usize)], code: &str) -> KernelSource {
    let common = [
        ("MIXED", shape.is_mixed().into()),
        ("TYPE_BITS", shape.type_bits() as usize),
        ("LINKS", shape.links),
        ("THREADS", THREADS),
        ("POSITION", shape::POSITION),
        ("ID", shape::ID),
        ("GROUPS", shape::GROUPS),
        ("FIRST_LINK", shape::FIRST_LINK),
    ];
    let mut text = String::new();
    common.iter().chain(constants).for_each(|(name, value)| _ = writeln!(text, "constexpr int {name} = {value};"));
    KernelSource {
        text: text + include_str!("../../../kernels/particles/atoms.cuh") + code,
        threads: THREADS,
        shared_bytes: 0,
    }
}

/// Those of `total`, `select`, `ghosts` and `lists`, and the stages of `bins`.
pub fn fixed(shape: &Shape) -> [KernelSource; 9] {
    let stages: Vec<_> = STAGES.into_iter().zip(0..).collect();
    let stage = |stage| {
        assemble(
            shape,
            &[&stages[..], &[("STAGE", stage)]].concat(),
            include_str!("../../../kernels/particles/bins.cu"),
        )
    };
    let listing = [("NEEDED", NEEDED as usize), ("MOST_NEIGHBORS", MOST_NEIGHBORS)];
    [
        assemble(shape, &[], include_str!("../../../kernels/particles/total.cu")),
        assemble(shape, &[], include_str!("../../../kernels/particles/select.cu")),
        assemble(shape, &[], include_str!("../../../kernels/particles/ghosts.cu")),
        assemble(shape, &listing, include_str!("../../../kernels/particles/lists.cu")),
        stage(0),
        stage(1),
        stage(2),
        stage(3),
        stage(4),
    ]
}

/// So many `lanes` share a row.
pub fn of_pass(shape: &Shape, pass: &Pass, lanes: usize) -> KernelSource {
    let mut code = String::from(include_str!("../../../kernels/particles/pass.cuh"));
    let mut gather = String::new();
    for (number, Loop { over, program }) in pass.loops.iter().enumerate() {
        let used = program
            .targets()
            .fold(0u32, |used, target| if let Target::Running(n) = target { used | 1 << n } else { used });
        _ = write!(
            code,
            "\nstruct Loop{number} {{\nusing real = {};\nstatic constexpr unsigned USED = {used};\ntemplate <class Item>\n\
             INLINE static void turn(const Atom& atom, const Item& item, real (&running)[GATHERED]) {{\n{}}}\n}};\n",
            if program.single { "float" } else { "double" },
            Printer { program, quick: *over == Over::Neighbors }.body()
        );
        _ = match *over {
            Over::Neighbors => writeln!(gather, "    over_neighbors<Loop{number}>(atom);"),
            Over::Turns(slot) => {
                writeln!(gather, "    over_turns<Loop{number}>(atom, atom.parameters.wide[{}]);", slot.0)
            }
            Over::Terms(family) => {
                let shape::Family { members, columns } = &shape.families[family];
                writeln!(gather, "    over_terms<Loop{number}, {members}, {}, {}>(atom);", columns.start, columns.len())
            }
        };
    }
    _ = write!(
        code,
        "\nINLINE void gather(Atom& atom) {{\n{gather}}}\n\nINLINE void finish(const Atom& atom, double (&totals)[TOTALS + 1]) {{\n\
         using real = double;\n{}}}\n\n{}",
        Printer { program: &pass.finish, quick: false }.body(),
        include_str!("../../../kernels/particles/pass.cu")
    );
    let constants = [
        ("TABLE_SLOTS", TABLE_SLOTS),
        ("PARAMETERS", pass.parameters.len().max(1)),
        ("GATHERED", MOST_SUMS),
        ("TOTALS", pass.totals().count),
        ("LARGEST", pass.totals().largest as usize),
        ("LINK_BITS", LINK_BITS as usize),
        ("OWN_LINK", OWN_LINK as usize),
        ("RESIDENT", 4),
        ("LANES", lanes),
    ];
    assemble(shape, &constants, &code)
}

struct Printer<'a> {
    program: &'a Program,
    /// Whether quotients may be off by a unit in the last place.
    quick: bool,
}

impl Printer<'_> {
    fn body(&self) -> String {
        let mut text = String::new();
        for (id, node) in self.program.nodes.iter().enumerate() {
            let kind = if matches!(node, Node::Apply(Operation::Less, _)) { "bool" } else { "real" };
            _ = writeln!(text, "    const {kind} v{id} = {};", self.expression(node));
        }
        let (mut site, mut mark) = (Vec::new(), Vec::new());
        for &(target, id) in &self.program.outputs {
            _ = match target {
                Target::Running(number) => writeln!(text, "    running[{number}] = v{id};"),
                Target::Column(column) => writeln!(text, "    atom.column({column}) = v{id};"),
                Target::Store(place) => writeln!(text, "    {} = v{id};", entry(place)),
                Target::Deposit(place) => {
                    writeln!(text, "    if (v{id} != 0) atomicAdd((uint64*)&{}, uint64(llrint(v{id})));", entry(place))
                }
                Target::Sum(number) | Target::Largest(number) => writeln!(text, "    totals[{number}] = v{id};"),
                Target::Trigger => writeln!(text, "    if (v{id} != 0) atom.halt();"),
                Target::Fault => writeln!(text, "    if (v{id} != 0) atom.fault(v{id});"),
                Target::Site(part) | Target::Mark(part) => {
                    if target == Target::Site(part) { &mut site } else { &mut mark }.push((part, id));
                    continue;
                }
            };
        }
        for (action, mut parts) in
            [("publish", site), ("mark", mark)].into_iter().filter(|(_, parts)| !parts.is_empty())
        {
            parts.sort_unstable();
            let values: Vec<_> = parts.iter().map(|(_, id)| format!("v{id}")).collect();
            _ = writeln!(text, "    atom.{action}({{{}}});", values.join(", "));
        }
        text
    }

    fn expression(&self, node: &Node<Input>) -> String {
        match node {
            Node::Constant(bits) => format!("__longlong_as_double({bits:#x}ull)"),
            Node::Input(input) => self.input(*input),
            Node::Apply(Operation::Div, operands) if self.quick => self.quotient(operands[0], operands[1]),
            Node::Apply(operation, operands) => operation.in_cuda(operands),
        }
    }

    fn quotient(&self, numerator: Id, denominator: Id) -> String {
        let inverse = match &self.program.nodes[denominator] {
            Node::Apply(Operation::Sqrt, square) => format!("inverse_root(v{})", square[0]),
            _ => format!("reciprocal(v{denominator})"),
        };
        if self.program.nodes[numerator] == Node::Constant(1f64.to_bits()) {
            inverse
        } else {
            format!("v{numerator} * {inverse}")
        }
    }

    fn input(&self, input: Input) -> String {
        match input {
            Input::Parameter(slot) => {
                format!("atom.parameters.{}[{slot}]", if self.program.single { "narrow" } else { "wide" })
            }
            Input::Column(column) => format!("atom.column({column})"),
            Input::Row => "atom.row".into(),
            Input::Member(group) => format!("atom.member({})", group.0),
            Input::Random { seed, stream } => format!("atom.random(atom.parameters.wide[{seed}], {stream})"),
            Input::Entry(place) => entry(place),
            Input::Gathered(number) => format!("atom.gathered[{number}]"),
            Input::Running(number) => format!("running[{number}]"),
            Input::Offset { member, axis } => format!("item.offset[{member}][{axis}]"),
            Input::OwnType => "item.own.type()".into(),
            Input::OwnScalar => "item.own.scalar()".into(),
            Input::OtherType => "item.other.type()".into(),
            Input::OtherScalar => "item.other.scalar()".into(),
            Input::Label => "item.label".into(),
            Input::Role => "item.role".into(),
        }
    }
}

fn entry(Place { table, row, entry }: Place) -> String {
    let element = match table.element {
        Element::F64 => "double",
        Element::F32 => "float",
        Element::U32 => "unsigned",
        Element::I64 => "int64",
    };
    let step =
        if table.width == 1 { format!(" * uint64(atom.launch.tables[{}].pitch)", table.number) } else { String::new() };
    format!("atom.line<{element}, {}>({}, v{row})[{entry}{step}]", table.width, table.number)
}
