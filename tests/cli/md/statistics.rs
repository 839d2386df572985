//! What averages over a run rest on: momentum, fresh random forces, the pressure of a charged cell, and g(r).

use super::{ALONE, LIQUID, largest_difference, prepared, printed, run, solver};
use crate::common::{Run, Sandbox};

/// A hot crystal of 64 ions, whose centre of mass is at rest. It has no kspace_style, fix or run.
const SALT: &str = "units real
atom_style charge
lattice custom 6.3 basis 0 0 0 basis .5 .5 0 basis .5 0 .5 basis 0 .5 .5 basis .5 0 0 basis 0 .5 0 basis 0 0 .5 basis .5 .5 .5
region box block 0 2 0 2 0 2
create_box 2 box
create_atoms 1 box basis 5 2 basis 6 2 basis 7 2 basis 8 2
mass 1 23
mass 2 35.5
set type 1 charge 1
set type 2 charge -1
pair_style lj/cut/coul/long 6.0
pair_coeff 1 1 0.1 2.58
pair_coeff 2 2 0.1 4.4
timestep 4
velocity all create 2000 1
";

/// 512 free particles of unit mass and temperature, without a fix.
const GAS: &str = "lattice sc 0.1\nregion box block 0 8 0 8 0 8\ncreate_box 1 box\ncreate_atoms 1 box\nmass 1 1
    velocity all create 1 7\nfix move all nve\ncompute moved all msd\n";

#[test]
fn ewald_sums_keep_the_total_momentum() {
    let (thermostat, barostat) = ("nvt temp 1500 1500 400", "npt temp 1500 1500 400 iso 1 1 4000");
    // Thermal speeds are 1e-2. Mesh forces that do not sum to zero give the centre of mass 1e-7 within these steps.
    let jobs = [
        ("pppm", thermostat, ALONE, "f64", 1e-16),
        ("pppm", "nve", ALONE, "f64", 1e-16),
        ("pppm", barostat, (1, 3), "f64", 1e-16),
        ("pppm", "nve", (2, 1), "f64", 1e-16),
        ("pppm", "nve", ALONE, "mixed", 3e-9),
        ("ewald", "nve", (1, 2), "f64", 1e-16),
    ];
    for (style, fix, layout, precision, limit) in jobs {
        let script = format!(
            "{SALT}kspace_style {style} 1e-4\nfix move all {fix}\nrun 200
            print 'speed $(sqrt(vcm(all,x)^2+vcm(all,y)^2+vcm(all,z)^2))'"
        );
        let sandbox = Sandbox::new();
        let outcome = prepared(&sandbox, layout, &script, &format!("--set precision={precision}")).succeeds();
        let speed = printed(&outcome, "speed")[0][0];
        println!("{style}, {fix}, {layout:?}, {precision}: {speed:e}");
        assert!(speed < limit);
    }
}

/// One ion's energy goes as 1 / L, so each diagonal part of its virial is a third of that, whatever the splitting.
#[test]
fn the_pressure_of_a_charged_cell_has_the_virial_of_its_background() {
    let mut script = "units real\natom_style charge\nregion box block 0 20 0 20 0 20\ncreate_box 1 box
        create_atoms 1 single 5 5 5\nset type 1 charge 1\nmass 1 23\npair_style coul/long 9\npair_coeff * *
        compute stress all stress/atom NULL\ncompute energy all pe/atom\n"
        .to_owned();
    for (style, splitting) in [("ewald", 0.3), ("ewald", 0.6), ("pppm", 0.3), ("pppm", 0.4)] {
        script += &format!(
            "kspace_style {style} 1e-9\nkspace_modify gewald {splitting}\nrun 0
            print 'found $(press) $(pzz) $(-c_stress[1][2]/vol) $(c_energy[1]/(3*vol)*68568.415) $(c_stress[1][4]/vol)'\n"
        );
    }
    let found = printed(&run(&Sandbox::new(), ALONE, &script), "found");
    // In atm, from the Madelung constant of a simple cubic lattice in a background.
    let exact = -2.837_297_479 * 332.063_71 / (2.0 * 20.0) / (3.0 * 8000.0) * 68_568.415;
    assert!(largest_difference(&found, &vec![vec![exact, exact, exact, exact, 0.0]; 4]) < 1e-3, "{found:?}");
}

#[test]
fn random_forces_go_on_as_if_the_step_had_never_been_set_back() {
    let (bath, state) = ("fix bath all langevin 1 1 0.1 42\n", "print 'found $(c_moved[4]) $(x[7]) $(vz[9])'");
    let unbroken = printed(&run(&Sandbox::new(), ALONE, &format!("{GAS}{bath}run 1000\n{state}")), "found");
    // The mean square displacement is 6 D (t - damp), with D = T damp / m, and has a standard error of 3.6%.
    assert!((unbroken[0][0] / (0.6 * 4.9) - 1.0).abs() < 0.12, "{unbroken:?}");
    for between in ["", "unfix bath\nfix bath all langevin 1 1 0.1 42\n"] {
        let blocks = format!("reset_timestep 0\n{between}run 100 post no\n").repeat(10);
        let found = printed(&run(&Sandbox::new(), (1, 2), &format!("{GAS}{bath}{blocks}{state}")), "found");
        // A run starts with the friction of the velocities half a step later than the run before has ended with.
        assert!(largest_difference(&found, &unbroken) < 0.03, "{found:?} and {unbroken:?}");
    }
}

#[test]
fn a_bath_keeps_its_temperature_over_runs_of_one_step_and_beside_one_with_the_same_seed() {
    let bath = |id: &str| format!("fix {id} all langevin 1 1 0.2 42\n");
    let single_steps = bath("bath") + &"reset_timestep 0\nrun 1 post no\n".repeat(100);
    for commands in [single_steps, bath("first") + &bath("second") + "run 100\n"] {
        let outcome = run(&Sandbox::new(), ALONE, &format!("{GAS}{commands}print 'found $(temp)'"));
        // Its standard error is 3.6%. Independent half kicks would halve it, and equal forces double it.
        let temperature = printed(&outcome, "found")[0][0];
        assert!((temperature - 1.0).abs() < 0.12, "{temperature}");
    }
}

#[test]
fn random_forces_a_barostat_on_a_group_and_fix_momentum_resume() {
    let script = format!(
        "{LIQUID}group odd id 1:256:2\ngroup even subtract all odd\nfix bath even langevin 1 1 0.1 42\nfix move even nve
        fix press odd npt temp 1 1 0.1 iso 1 1 1\nfix stop all momentum 5 linear 1 1 1\nrun 12\nreset_timestep 0
        run ${{steps}}\nprint 'found $(press) $(vol) $(vx[2])'"
    );
    let unbroken = prepared(&Sandbox::new(), ALONE, &script, "-var steps 20").succeeds();
    let sandbox = Sandbox::new();
    prepared(&sandbox, ALONE, &script, "-var steps 10").succeeds();
    let resumed =
        solver(&sandbox, (1, 2), "in.test --resume -var steps 20").succeeds().logged(&["resuming at step 10"]);
    assert!(largest_difference(&printed(&resumed, "found"), &printed(&unbroken, "found")) < 1e-10);
}

/// LAMMPS 22 Jul 2025 counts the position of the barostat's first thermostat three times, which makes its `econserve`
/// rise from -459.24 to -452.93 in this run. The figure here is that less 2 kT f_press[9].
#[test]
fn the_invariant_of_a_barostat_is_that_of_lammps_without_its_drift() {
    let script = "lattice fcc 0.8442\nregion box block 0 3 0 3 0 3\ncreate_box 1 box\ncreate_atoms 1 box\nmass * 1
        pair_style lj/cut 2.5\npair_coeff * * 1 1\npair_modify shift yes\nvelocity all create 1.4 4711\ntimestep 0.002
        fix press all npt temp 1.4 1.4 0.5 iso 1 1 1\nthermo_modify norm no\nrun 1000\nprint 'found $(econserve)'";
    assert!((printed(&run(&Sandbox::new(), ALONE, script), "found")[0][0] + 459.226_648_344).abs() < 1e-6);
}

#[test]
fn the_radial_distribution_counts_pairs_beyond_the_cutoff_of_their_types() {
    // In rock salt of spacing 1, an ion has 6 unlike neighbours at 1, 8 at sqrt(3) and 24 at sqrt(5).
    let script = "lattice sc 1\nregion box block 0 6 0 6 0 6\ncreate_box 2 box\ncreate_atoms 1 box\nmass * 1
        variable kind atom 1+round(x+y+z)%2\nset group all type v_kind\npair_style lj/cut 2.4\npair_coeff * * 1 1
        pair_coeff 1 2 1 1 1.2\ncompute shells all rdf 3 1 2\nrun 0\nprint 'found $(c_shells[3][3])'
        compute far all rdf 3 cutoff 2.9\nprint $(c_far[3][3])";
    let outcome = prepared(&Sandbox::new(), ALONE, script, "").fails(2, &["in.test:15", "within 2.9", "`run 0`"]);
    assert_eq!(printed(&outcome, "found"), [[38.0]]);
}
