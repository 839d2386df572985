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
