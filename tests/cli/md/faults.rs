//! What goes wrong with particles on a cluster: empty ranks, layouts, lost atoms and schedules of output.

use super::{ALONE, LIQUID, atoms, largest_difference, prepared, printed, run};
use crate::common::{Run, Sandbox};

const LAST_STATE: &str = "write_dump all custom last.dump id xu yu zu vx vy vz fx fy fz modify format float %.17g\n";
const TWO_ATOMS: &str = "region box block 0 12 0 12 0 12\ncreate_box 1 box\nmass 1 1\npair_style lj/cut 2.5
    pair_coeff 1 1 1 1\nfix move all nve\ncreate_atoms 1 single 2 2 2\n";

#[test]
fn ranks_and_blocks_without_atoms_take_part_in_everything() {
    let script = format!(
        "atom_style charge\nlattice sc 0.8\nregion box block 0 10 0 10 0 40\ncreate_box 1 box\nregion drop sphere 5 5 3 2.1
        create_atoms 1 region drop\nmass 1 1\nvariable charge atom 0.2*(id%3-1)\nset group all charge v_charge
        pair_style lj/cut/coul/long 2.5\npair_coeff 1 1 1 1\nkspace_style pppm 1e-3\nkspace_modify gewald 0.8 mesh 12 12 48
        velocity all create 0.5 11\nfix bath all nvt temp 0.5 0.5 0.5\ncompute energy all pe/atom
        compute most all reduce max c_energy\ncompute moved all msd\ncompute shells all rdf 4
        thermo_style custom step temp pe press c_most c_moved[4]\nthermo 10\ndump film all dcd 10 film.dcd\nrun 30
        print 'found $(pe) $(press) $(c_most) $(c_moved[4]) $(c_shells[4][3])'\n{LAST_STATE}write_data last.data
        delete_atoms group all compress no\nkspace_style none\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\nunfix bath\nrun 2"
    );
    let [alone, spread] = [ALONE, (4, 2)].map(|layout| {
        let sandbox = Sandbox::new();
        [printed(&run(&sandbox, layout, &script), "found"), atoms(&sandbox.read("last.dump"))].concat()
    });
    assert!(largest_difference(&alone, &spread) < 1e-10);
}

#[test]
fn random_forces_do_not_depend_on_the_layout() {
    let script = format!("{LIQUID}fix move all nve\nfix bath all langevin 1 3 0.1 77\nrun 60\n{LAST_STATE}");
    let [alone, blocks, ranks] = [ALONE, (1, 3), (4, 1)].map(|layout| {
        let sandbox = Sandbox::new();
        run(&sandbox, layout, &script);
        atoms(&sandbox.read("last.dump"))
    });
    assert!(largest_difference(&alone, &blocks).max(largest_difference(&alone, &ranks)) < 1e-9);
}

#[test]
fn no_schedule_of_output_changes_a_bit() {
    let outputs = "compute stress all stress/atom NULL\ncompute shells all rdf 10\nthermo 3
        dump all all custom 7 all.dump id x c_stress[*]\nfix mean all ave/time 2 2 10 c_shells[*] mode vector\n";
    let baths = ["fix move all nve\nfix bath all langevin 1 1 0.5 77", "fix bath all npt temp 1 1 0.5 iso 1 1 2"];
    for (bath, precision) in baths.into_iter().zip(["mixed", "f64"]) {
        let [quiet, busy] = [("", ""), (outputs, "--set output.checkpoints.steps=11")].map(|(outputs, arguments)| {
            let (sandbox, script) = (Sandbox::new(), format!("{LIQUID}{bath}\n{outputs}run 100\n{LAST_STATE}"));
            prepared(&sandbox, (1, 2), &script, &format!("--set precision={precision} {arguments}")).succeeds();
            sandbox.read("last.dump")
        });
        assert!(quiet == busy, "{bath}: {:e}", largest_difference(&atoms(&quiet), &atoms(&busy)));
    }
}

#[test]
fn a_lost_atom_is_named_with_its_step_position_and_speed() {
    let sandbox = Sandbox::new();
    let script = format!("boundary p p f\n{TWO_ATOMS}create_atoms 1 single 6 7 11\nset atom 2 vz 8\nrun 100");
    prepared(&sandbox, (2, 1), &script, "")
        .fails(3, &["in.test:11", "lost atom at step ", "atom 2 at (6.0, 7.0, 12.", "speed 8.0"]);
    assert_eq!(sandbox.json("out/test/summary.json")["status"], "failed");
    assert!(sandbox.files("out/test/checkpoints").is_empty());
}

#[test]
fn a_bond_may_be_longer_than_the_cutoff_and_than_a_block() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rod.mol",
        "a rod\n\n2 atoms\n1 bonds\n\nCoords\n\n1 0 0 0\n2 0 0 9\n\nTypes\n\n1 1\n2 1\n\nBonds\n\n1 1 1 2\n",
    );
    let script = "atom_style bond\nregion box block 0 6 0 6 0 24\ncreate_box 1 box bond/types 1\nmolecule rod rod.mol
        create_atoms 0 single 3 3 12 mol rod 1 rotate 0 0 0 1\nmass 1 1\npair_style lj/cut 1.1\npair_coeff 1 1 1 1
        bond_style harmonic\nbond_coeff 1 0.5 8\nfix move all nve\ntimestep 0.001\nrun 1000\nprint 'length $(z[2]-z[1])'";
    let length = printed(&run(&sandbox, (4, 1), script), "length")[0][0];
    assert!((length - 8.0 - 2f64.sqrt().cos()).abs() < 1e-6, "{length}");
}

#[test]
fn overlapping_atoms_are_named_and_cost_no_earlier_results() {
    let sandbox = Sandbox::new();
    let script = format!("{TWO_ATOMS}create_atoms 1 single 2 2 $z\nrun 10");
    prepared(&sandbox, ALONE, &script, "-var z 3").succeeds();
    let earlier = sandbox.files("");
    prepared(&sandbox, (2, 1), &script, "-var z 2").fails(3, &["step 0", "atom 1", "atom 2", "overlap"]);
    assert!(sandbox.files("") == earlier);
    prepared(&sandbox, ALONE, &script, "-var z 2.1").fails(3, &["atom 1", "overlap"]);
}

#[test]
fn truncated_files_are_refused_with_their_names() {
    let sandbox = Sandbox::new();
    run(&sandbox, ALONE, &format!("{LIQUID}write_data whole.data nocoeff"));
    let files = [("cut.data", sandbox.read("whole.data")), ("cut.eam.alloy", super::derivatives::alloy())];
    for (cut, (name, text)) in files.iter().enumerate() {
        for (share, ranks) in [(0.002, 1), (0.3, 2), (0.9, 1)] {
            sandbox.write(files[1 - cut].0, &files[1 - cut].1);
            sandbox.write(name, &text[..(share * text.len() as f64) as usize]);
            let script = "read_data cut.data\npair_style eam/alloy\npair_coeff * * cut.eam.alloy A\nrun 0";
            prepared(&sandbox, (ranks, 1), script, "").fails(2, &[&format!("in.test:{}", 1 + 2 * cut), name]);
        }
    }
}
