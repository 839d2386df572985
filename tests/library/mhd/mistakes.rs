//! Each mistake names its place, its key and its cause.

use super::case;
use crate::common::{Run, Sandbox};
use crate::support::assert_refused;
use slabwise::Case;

#[test]
fn mistakes_in_the_keys() {
    for (keys, phrase) in [
        ("boundary.z = 'noslip'", "boundary.z[0]: must be \"periodic\", \"wall\""),
        ("boundary.z = ['wall', 3]", "boundary.z[1]: must be"),
        ("boundary.z = { velocity = 'sticky' }", "boundary.z[0].velocity: must be one of stress-free, no-slip"),
        ("boundary.z = { magnetic = 'vacuum' }", "boundary.z[0].magnetic: must be one of"),
        ("boundary.z = ['wall', { temprature = 1 }]", "boundary.z[1].temprature: unknown key"),
        ("boundary.z = { temperature = 0 }", "temperature: must be positive"),
        ("boundary.z = { temperature = 'z - 1' }", "z[0].temperature: must be positive, but is -1 at z = 0.0"),
        ("boundary.z = { scalar = 'ln(x * y)' }\nmhd.scalar = true", "scalar: must be finite, but is -inf at x = 0.0"),
        ("boundary.x = 'shearing-periodic'", "give the rate mhd.shear"),
        ("mhd.gravity = [0, '1 / z', 0]", "mhd.gravity[1]: must be finite, but is inf at z = 0.0"),
        (
            "mhd.gravity = [0, 0, 'sqrt(z)']\nboundary.z = 'wall'",
            "3 spacings beyond the walls, but is NaN at z = -2.69",
        ),
        ("boundary.z = { temperature = 'rho' }", "but not on `rho`"),
        ("boundary.z = { temperature = 1, flux = 1 }", "flux: give either"),
        ("boundary.z = { flux = 1 }", "flux: needs a positive mhd.conductivity"),
        ("boundary.z = { scalar = 1 }", "scalar: needs [mhd.scalar]"),
        ("boundary.z = { temperature = 1 }\nmhd.entropy = false", "temperature: needs mhd.entropy = true"),
        ("mhd.gravity = [0, -1]", "mhd.gravity: invalid length 2"),
        ("mhd.gravity = [0, 0, 'T']", "mhd.gravity[2]: may depend on x, y, z and t, but not on `T`"),
        ("mhd.gravity = [0, 0, '1 / 0']", "mhd.gravity[2]: must be finite"),
        ("mhd.rotation = [0, 0, 'z']", "a constant is needed"),
        ("mhd.shear = true", "mhd.shear: needs the rate"),
        ("mhd.shear = 1\nboundary.y = 'wall'", "mhd.shear: its flow runs along y"),
        ("mhd.imposed_field = [1, 0, 0]\nmhd.shear = 1", "mhd.imposed_field: shear would wind up"),
        ("mhd.shock_viscosity = -1", "mhd.shock_viscosity: must be finite and not negative"),
        ("mhd.hyperdiffusion = 1", "mhd.hyperdiffusion: invalid type"),
        ("mhd.hyperdiffusion.velocty = 1", "`velocity`"),
        ("mhd.scalar.diffusivity = -1", "mhd.scalar.diffusivity: must be"),
        ("mhd.sources.heatng = 1", "`heating`"),
        ("mhd.sources.heating = 1\nmhd.entropy = false", "mhd.sources.heating: unknown key"),
        ("mhd.sources.ux = 'bx'\nmhd.magnetic = false", "mhd.sources.ux: the switches leave `bx` out"),
        ("mhd.sources.ux = 'rh0'", "unknown name `rh0`"),
        ("mhd.sources.ux = 'noise()'", "without noise"),
        ("mhd.sources.ux = '1; }'", "mhd.sources.ux: "),
        ("mhd.sources.ux = 'p'\nconstants.p = 1", "constants.p needs another name"),
        ("mhd.derived.rho = 1", "mhd.derived.rho: this name is taken"),
        ("mhd.derived.'a/b' = 1", "a name has"),
        ("output.spectra = { axis = ['x'] }", "`axes`"),
        ("output.spectra = { axes = ['w'] }", "output.spectra.axes: the grid has no axis `w`"),
        ("output.spectra = { axes = ['x'] }\nboundary.x = 'wall'", "x has walls"),
        ("output.spectra = { axes = [] }", "needs a periodic axis"),
    ] {
        assert_refused(case(&format!("grid.points = [8, 8, 8]\n{keys}")), &[":4: ", phrase]);
    }
    for (keys, phrase) in [
        ("grid.points = [3]\nboundary.x = 'wall'", "grid.points: between walls, x needs more than 3"),
        ("grid.points = [2, 8]\nmhd.shear = 1", "at least 3 points along x"),
        ("grid.points = [8, 22]\noutput.spectra = true", "22 points along y must be a product of 2, 3, 5 and 7"),
        ("grid.points = [8, 11]\nmhd.shear = 1\noutput.spectra.axes = ['x']", "11 points along y must be a product"),
        ("grid.points = [4096]\noutput.spectra = true", "at most 2048"),
    ] {
        assert_refused(case(keys), &[phrase]);
    }
    assert_refused(Case::builtin("heat").unwrap().set("output.spectra", "true"), &["only physics = \"mhd\""]);
}

#[test]
fn a_resumed_run_can_gain_shock_viscosity_but_not_shear() {
    let (sandbox, job) = (Sandbox::new(), "stirred.toml --set grid.points=[8,8] --devices cpu --threads 1 --resume");
    sandbox.solver(&format!("{job} --set time.steps=2")).succeeds();
    sandbox.solver(&format!("{job} --set mhd.shear=1")).fails(2, &["mhd.shear is 1", "has none"]);
    sandbox.solver(&format!("{job} --set mhd.shock_viscosity=1")).succeeds();
    assert!(sandbox.column("out/stirred", "shock_max").iter().all(|&most| most > 0.0));
}

#[test]
fn a_formula_without_a_value_is_named_with_the_place() {
    for (keys, phrase) in [
        ("mhd.sources.cooling = 'sqrt(T - x)'", "ss, which depends on mhd.sources.cooling, is not finite at index [2]"),
        ("mhd.sources.uy = 'ln(ux)'", "uy, which depends on mhd.sources.uy, is not finite at index [0]"),
        ("boundary.x = ['wall', { temperature = '1 - 1e3 * t' }]", "on boundary.x[1].temperature, is not finite"),
    ] {
        let error = super::start(&format!("grid.points = [8]\n{keys}")).step(1).unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
    }
}

#[test]
fn a_start_from_a_shearing_box_that_is_not_periodic_says_when_it_will_be() {
    let sandbox = Sandbox::new();
    sandbox.write("box.toml", "physics = 'mhd'\ngrid = { points = [4, 4], size = [2, 1] }\nmhd.shear = -2");
    let run = |arguments: &str| sandbox.solver(&format!("box.toml --devices cpu --threads 1 {arguments}")).succeeds();
    let next = "--set initial.from=out/box --set time.steps=0 --output next --overwrite";
    run("--set time.end=0.3");
    run(next).logged(&["not periodic at its time 0.3", "time.end = 0.5 "]);
    run("--set time.end=0.5 --resume");
    assert!(!run(next).stderr.contains("not periodic"));
}

#[test]
fn an_astaroth_configuration_gets_walls_and_shear() {
    let sandbox = Sandbox::new();
    let keys = "AC_ngrid = {8, 8, 9}\nAC_len = {1, 1, 1}\nAC_max_steps = 2\nAC_periodic_grid = {T, T, F}\nAC_shear = T";
    sandbox.write("a.conf", keys);
    let job = "a.conf --output out --devices cpu --threads 1 --set mhd.shear=-1.5";
    sandbox.solver(job).succeeds().logged(&["a.conf:4: AC_periodic_grid", "--set boundary.z"]);
    let resolved = sandbox.read("out/case.toml");
    assert!(resolved.contains("z = [\"wall\", \"wall\"]") && resolved.contains("shear = -1.5"), "{resolved}");
}
