use super::fixes::TracedAtom;
use super::phases::{self, AtomPhase::*, StepPhase};
use crate::comm::Communicator;
use crate::domain::{Cell, Machine, Placement};
use crate::error::Result;
use crate::math::{Real, Vector, lanes::SimdWidth, random::RandomKey};
use crate::particles::layout::{NamedColumns, POSITION};
use crate::particles::*;

const DT: f64 = 0.01;

/// Soft spheres, which repel each other within a distance of sqrt(2).
pub struct Soft;

impl ForceTerm for Soft {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        builder.list_pairs(&|_, _| 2f64.sqrt());
        let repel = |kernel: &KernelBuilder| {
            let depth = (Value::of(2.0) - kernel.offset(0).squared()).larger(Value::of(0.0));
            kernel.add_central(kernel.offset(0), -depth * depth);
        };
        builder.add_loop(Category::Pair, Loop::new(Over::Neighbors, &repel));
        Ok(())
    }
}

/// A lattice in a long tilted cell, which drifts along z, so that atoms migrate. Every third atom is in group 1.
fn drifting_atoms() -> HostAtoms {
    let mut host =
        HostAtoms::new(Cell { low: [0.0; 3], high: [6.0, 6.0, 24.0], tilt: Some([1.0; 3]), periodic: [true; 3] }, 1);
    host.atoms.extend((0..864).map(|n| {
        let position = host.cell.cartesian([(n % 6) as f64 / 6.0, (n / 6 % 6) as f64 / 6.0, (n / 36) as f64 / 24.0]);
        let velocity = [0, 1, 2].map(|axis| 2.0 * RandomKey::new(n).with(axis).uniform());
        Atom { velocity, mass: 1.0, groups: 1 + 2 * u32::from(n % 3 == 0), ..Atom::new(n + 1, 0, position) }
    }));
    host
}

/// Takes 30 steps, and brings `host` up to date.
fn run(devices: &str, overlap: bool, host: &mut HostAtoms, fixes: Vec<Box<dyn Fix>>) -> Dynamics {
    let devices = devices.parse().unwrap();
    let placement = Placement {
        devices,
        threads: Some(1),
        route: None,
        overlap,
        width: SimdWidth::Widest,
        emulation: None,
        played_point: None,
    };
    let machine = Machine::new(&Communicator::single(), &placement).unwrap().into();
    let field = ForceField { special: SpecialBonds::default(), terms: vec![Box::new(Soft)] };
    let settings = DynamicsSettings::new(Units::LJ, Arithmetic::F64, DT, NeighborSettings::with_skin(0.3));
    let mut dynamics = Dynamics::new(&machine, &field, &settings, host, fixes).unwrap();
    dynamics.advance(30).and_then(|()| dynamics.collect(host)).and_then(|()| dynamics.collect_columns(host)).unwrap();
    assert!(dynamics.neighbors.builds >= 3);
    dynamics
}

#[test]
fn a_step_without_feedback_is_one_kernel() {
    use StepPhase::*;
    let step = phases::of_step(phases::SumsPerStep::None, phases::Stages::None, 1);
    let [Atoms(..), _, StartGhosts, _, InteriorAtoms(_, interior), FinishGhosts, Atoms(_, rest)] = &step[..] else {
        panic!("the interior does not overlap with the ghosts")
    };
    assert!(interior == rest && rest.into_next_step == Some(vec![Forces, SecondHalf, FirstHalf]));
}

fn overlap_changes_only_rounding(devices: &str) {
    let bath = Some(NoseHooverBath { target: Ramp { start: 1.0, stop: 1.0, damping: 0.5 }, length: 3, drag: 0.0 });
    let fixes: [&dyn Fn() -> Box<dyn Fix>; 2] =
        [&|| Box::new(Verlet { group: Group::ALL }), &|| Box::new(NoseHoover::new(Group::ALL, bath, bath))];
    for (fix, tolerance) in fixes.into_iter().zip([0.0, 1e-12]) {
        let [mut split, mut whole] = [drifting_atoms(), drifting_atoms()];
        let Dynamics { mut system, mut neighbors, .. } = run(devices, true, &mut split, vec![fix()]);
        assert_eq!(run(devices, false, &mut whole, vec![fix()]).system.blocks[0].store.interior, 0);
        let difference = |(a, b): (&Atom, &Atom)| (Vector(a.velocity) - Vector(b.velocity)).squared().sqrt();
        assert!(split.atoms.iter().zip(&whole.atoms).map(difference).all(|difference| difference <= tolerance));

        // With its block's number as each atom's scalar, a pass counts the neighbours on the other block.
        let number = system.registry.allot(&[0.0]);
        let label = Pass::plain(|k| {
            system.layout.put_packed_position(k, k.vector(POSITION), Some(k.parameter(number)), |c| k.column(c))
        });
        let foreign = Loop::new(Over::Neighbors, &|k| {
            k.add(0, (k.get(Input::OtherScalar) - k.get(Input::OwnScalar)).abs(), Value::of(1.0))
        });
        let count = Pass::new([&foreign], |k| k.put(Target::Sum(0), k.get(Input::Gathered(0))));
        let [label, count] = [label, count].map(|pass| system.compile(pass).unwrap());
        for block in 0..2 {
            assert!(system.blocks[block].store.interior >= 256);
            system.registry.set(number, &[block as f64]);
            system.launch(block, label, 0..system.blocks[block].store.owned).unwrap();
        }
        system.swap_positions(label);
        neighbors.ghosts.refresh(&mut system).unwrap();
        let [interior, both, all] = [AtomRange::Interior, AtomRange::Boundary, AtomRange::All].map(|range| {
            system.launch_on_atoms(count, range, false).unwrap();
            system.sync_status(Some(count)).unwrap().totals[0]
        });
        assert!(interior == 0.0 && both == all && all > 500.0, "{interior} {both} {all}");
    }
}

#[test]
fn interior_atoms_need_no_ghosts_of_other_blocks() {
    overlap_changes_only_rounding("cpu,cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn interior_atoms_on_a_gpu_need_no_ghosts_of_other_blocks() {
    overlap_changes_only_rounding("0,0");
}

/// Adds up the drifts of the atoms of group 1 in a named column.
struct Odometer(usize);

impl Fix for Odometer {
    fn add_columns(&mut self, columns: &mut NamedColumns) {
        self.0 = columns.add("odometer reading".into());
    }

    /// Each drift is added in two halves, the second of which must see the first.
    fn before_forces(&self, atom: &mut TracedAtom) {
        let add_half = |atom: &mut TracedAtom| {
            atom.set_column(self.0, atom.column(self.0).plus(atom.velocity, Value::of(DT / 2.0)))
        };
        (0..2).for_each(|_| atom.within(Group(1), add_half));
    }
}

#[test]
fn named_columns_follow_their_atoms_through_blocks_and_runs() {
    let (start, mut host) = (drifting_atoms(), drifting_atoms());
    for devices in ["cpu,cpu,cpu", "cpu"] {
        let fixes: Vec<Box<dyn Fix>> = vec![Box::new(Verlet { group: Group::ALL }), Box::new(Odometer(0))];
        run(devices, true, &mut host, fixes);
        assert_eq!(host.columns["odometer reading"].len(), start.atoms.len());
        for ((now, then), reading) in host.atoms.iter().zip(&start.atoms).zip(&host.columns["odometer reading"]) {
            let moved = Vector(host.cell.unwrapped(now.position, now.image)) - Vector(then.position);
            let error = Vector(reading.value) - moved * f64::from(Group(1).has(now));
            assert!(reading.id == now.id && error.squared() < 1e-24, "{reading:?}");
        }
    }
}
