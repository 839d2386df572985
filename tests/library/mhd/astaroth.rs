//! A key of an Astaroth configuration that changes the physics is honoured or refused.

use crate::common::{Run, Sandbox, devices};
use crate::support::{assert_refused, start, whole, with};
use slabwise::Case;
use std::process::Command;

const PLAIN: &str = "AC_ngrid = {8, 8, 8}\nAC_len = {1, 1, 1}\nAC_max_steps = 1\n";

fn read(text: &str) -> slabwise::Result<Case> {
    let sandbox = Sandbox::new();
    sandbox.write("a.conf", text);
    Case::read(sandbox.path("a.conf"))
}

fn job(sandbox: &Sandbox, text: &str, arguments: &str) -> Command {
    sandbox.write("a.conf", text);
    sandbox.solver(&format!("a.conf {arguments} --overwrite --threads 1 --devices {}", devices(1)))
}

#[test]
fn values_are_evaluated() {
    let sandbox = Sandbox::new();
    let text = format!("{}AC_len = {{2*M_PI, 1/2, 1}}", include_str!("samples/astaroth-fraction.conf"));
    job(&sandbox, &text, "--output out").succeeds();
    let resolved: toml::Table = sandbox.read("out/case.toml").parse().unwrap();
    assert_eq!(resolved["mhd"]["gamma"].as_float(), Some(5.0 / 3.0));
    assert_eq!(resolved["grid"]["spacing"], vec![std::f64::consts::PI / 8.0, 1.0 / 32.0, 1.0 / 16.0].into());
}

#[test]
fn walls_and_forcing_are_refused_with_what_to_add_and_then_run() {
    let (sandbox, text) = (Sandbox::new(), include_str!("samples/astaroth-ignored-physics.conf"));
    job(&sandbox, text, "--output out").fails(2, &["a.conf:3: AC_bc_type_top_z", "a.conf:5", "`AC_lforcing = True`"]);
    let forced = format!("{text}AC_lforcing = True");
    assert_refused(read(&forced), &["--set boundary.z=wall"]);
    assert!(!job(&sandbox, &forced, "--set boundary.z=wall --output out").succeeds().stderr.contains("not used"));
    assert!(sandbox.column("out", "u_rms").last().unwrap() > &0.1);
}

#[test]
fn each_kind_of_physics_is_refused_unless_it_is_off() {
    for (key, value, cure) in [
        ("AC_bc_type_bot_x", "2", "boundary.x"),
        ("AC_gravz", "-1.", "mhd.gravity"),
        ("AC_M_star", "0.5", "mhd.gravity"),
        ("AC_Omega", "1", "mhd.rotation"),
        ("AC_shear_delta_y", "0.1", "mhd.shear"),
        ("AC_nu_shock", "2", "mhd.shock_viscosity"),
        ("AC_hcond0_kramers", "1.4", "mhd.conductivity"),
        ("AC_hflux", "1e-6", "boundary"),
        ("AC_init_ampl_uu", "1.8", "initial"),
        ("AC_init_type", "INIT_TYPE_ABC_FLOW", "initial"),
        ("AC_hall_term", "0.1", "remove the line"),
        ("AC_nonequidistant_grid", "{F, F, T}", "remove the line"),
    ] {
        assert_refused(read(&format!("{PLAIN}{key} = {value}")), &[&format!("a.conf:4: {key}"), cure]);
        assert!(read(&format!("{PLAIN}{key} = 0")).unwrap().warnings().is_empty(), "{key}");
    }
    assert_refused(read(&format!("{PLAIN}AC_lmagnetic = False")), &["a.conf:4", "mhd.magnetic=false"]);
    assert!(read(&format!("{PLAIN}AC_lmagnetic = True")).unwrap().warnings().is_empty());
    assert!(read(&format!("{PLAIN}AC_ldensity_nolog = False")).is_ok());
    let sandbox = Sandbox::new();
    let text = format!("{PLAIN}AC_gravz = -1\nAC_init_type = INIT_TYPE_XWAVE");
    job(&sandbox, &text, "--set mhd.gravity=[0,0,-1] --output out").fails(2, &["AC_init_type"]);
    job(&sandbox, &text, "--set mhd.gravity=[0,0,-1] --set initial.ux=0.5 --output out").succeeds();
    assert_eq!(sandbox.column("out", "u_min")[0], 0.5);
}

#[test]
fn the_start_follows_the_grid_that_overrides_leave() {
    let case = read(include_str!("samples/astaroth-set-points.conf")).unwrap();
    for extra in [("grid.origin", "0"), ("grid.origin", "-7"), ("grid.size", "100")] {
        let simulation = start(&with(case.clone(), &[("grid.points", "[20, 20, 20]"), extra]));
        // One width from the centre.
        assert!((whole(&simulation, "uy")[[10, 12, 10]] - 1.0).abs() < 1e-12, "{extra:?}");
    }
    let wider = [("constants.width", "0.2"), ("initial.ux", "0"), ("grid.points", "[20, 20, 1]")];
    let simulation = start(&with(case, &wider));
    assert!((whole(&simulation, "uy")[[0, 14, 10]] - 1.0).abs() < 1e-12);
    assert!(["ux", "uz"].iter().all(|field| whole(&simulation, field).iter().all(|&value| value == 0.0)));
}

#[test]
fn a_random_start_and_another_run_take_the_place_of_the_outflow() {
    let random = read(&format!("{PLAIN}AC_ampl_uu = 1\nAC_init_type = INIT_TYPE_RANDOM")).unwrap();
    assert!((1e-11..2e-10).contains(&start(&random).reduce("u").unwrap().max));

    let sandbox = Sandbox::new();
    job(&sandbox, PLAIN, "--set initial={uz=0.25} --output first").succeeds();
    job(&sandbox, PLAIN, "--set initial.from=first --output second").succeeds();
    assert_eq!(sandbox.column("second", "u_min")[0], 0.25);
}

#[test]
fn the_usual_shock_viscosity_may_be_meant_in_a_forced_run() {
    let text =
        format!("{PLAIN}AC_nu_shock = 1\nAC_kmin = 0.8\nAC_kmax = 1.2\nAC_relhel = 1\nAC_forcing_magnitude = 0.08\n");
    read(&format!("{text}AC_lforcing = False\nAC_topology = 2")).unwrap();
    assert_refused(read(&format!("{text}AC_lforcing = True")), &["a.conf:4: AC_nu_shock", "mhd.shock_viscosity"]);
}
