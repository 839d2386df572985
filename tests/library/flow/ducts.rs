//! A subsonic duct gets the mass flux that its inflow is given, and the pressure drop that its friction needs.

use super::Job;

/// Poiseuille flow, whose pressure falls by 12 / Re per unit of length. That is 11% of the pressure in all.
const DUCT: &str = "grid = { points = [21, 13], size = [2, 1] }\nboundary.y = 'wall'\ninitial.u = '6 * y * (1 - y)'
    flow = { mach = 0.25, reynolds = 20, viscosity = 'constant' }\ntime = { cfl = 0.9, end = 8 }";

#[test]
fn a_duct_carries_its_mass_flux_to_any_exit() {
    let inflow = "{kind='inflow',u='6*y*(1-y)'}";
    let backwards = "--set initial.u=-6*y*(1-y) --set boundary.x=['outflow',{kind='inflow',u='-6*y*(1-y)'}]";
    for (keys, direction) in [
        (format!("--set boundary.x=[{inflow},'outflow']"), 1.0),
        (format!("--set boundary.x=[{inflow},{{kind='outflow',p='16/1.4'}}] --set flow.scheme=central"), 1.0),
        (
            format!(
                "--set boundary.x=[{inflow},{{kind='far-field',u='6*y*(1-y)'}}] --set grid.x=x+0.1*sin(3*y)*x*(2-x)"
            ),
            1.0,
        ),
        (backwards.into(), -1.0),
    ] {
        let job = Job::run(DUCT, &keys);
        let [density, velocity, temperature] = ["rho", "u", "T"].map(|name| job.field(name));
        let (inlet, exit) = if direction > 0.0 { (0, 20) } else { (20, 0) };
        let flux_at = |i: usize| (0..13).map(|j| density[[j, i]] * velocity[[j, i]]).sum::<f64>();
        let (flux, pressure) = (flux_at(exit) / flux_at(inlet), density[[6, exit]] * temperature[[6, exit]]);
        // The gas is 5% denser in the mean than at the exit, and so much slower.
        let friction = direction * job.last("friction_force_x") / (2.0 * 12.0 / 20.0 / 1.05);
        println!("{keys}: {flux:.4} of the mass flux, {friction:.4} of the friction, {pressure:.4} of the pressure");
        assert!((flux - 1.0).abs() < 0.01 && (friction - 1.0).abs() < 0.05 && (pressure - 1.0).abs() < 0.05);
    }
}

#[test]
fn an_inflow_with_only_a_pressure_is_refused() {
    let ends = "boundary.x = [{ kind = 'inflow', p = 12 }, { kind = 'outflow', p = 11 }]";
    let refused = slabwise::Case::from_toml(&format!("physics = 'flow'\n{DUCT}\n{ends}"));
    assert!(refused.is_err_and(|error| error.to_string().contains("its pressure drives no flow")));
}

#[test]
fn a_supersonic_stream_sets_the_pressure_of_its_boundary_layer() {
    let nozzle = "grid = { points = [21, 13], size = [2, 1], y = 'y * (1 + 0.4 * x)' }\ninitial.u = 'tanh((1 + 0.4 * x - y) / 0.2)'
        boundary = { x = [{ kind = 'inflow', u = 'tanh((1 - y) / 0.2)' }, 'outflow'], y = ['symmetry', 'wall'] }
        flow = { mach = 2, reynolds = 500 }\ntime = { cfl = 0.5, end = 2 }";
    let density = Job::run(nozzle, "").field("rho");
    assert!((0..13).all(|j| density[[j, 0]] == 1.0) && density[[8, 20]] < 0.8);
}
