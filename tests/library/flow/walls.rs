//! Walls with slip and without: what they conserve, how hot they get, and the forces on them.

use super::{FIELDS, Job, flow, until};
use crate::common::max_norm;
use crate::support::{after, distance, whole};
use slabwise::ndarray::ArrayD;

/// Mach 2 over a wedge of 10 degrees. Behind the shock p is 1.7066 times the stream's, and T is 1.1702.
const WEDGE: &str = "grid = { points = [31, 21], size = [1.5, 1], origin = [-0.5, 0], y = 'y + (1 - y) * tan(10 * pi / 180) * max(x, 0)' }
    boundary = { x = [{ kind = 'inflow', u = 1 }, 'outflow'], y = ['wall', 'outflow'] }
    initial.u = 1\nflow.mach = 2\ntime = { cfl = 0.8, end = 6 }\noutput.series.time = 1";

#[test]
fn an_inviscid_wedge_has_the_state_and_the_force_of_its_oblique_shock() {
    let job = Job::run(WEDGE, "");
    let [density, temperature] = ["rho", "T"].map(|name| job.field(name));
    let error = |values: &ArrayD<f64>, exact: f64| max_norm((16..31).map(|i| values[[0, i]] / exact - 1.0));
    let errors = [error(&(density * &temperature), 1.7066), error(&temperature, 1.1702)];
    let drag = job.last("force_x") / (1.7066 / 5.6 * 10f64.to_radians().tan());
    println!("the wedge: p and T within {errors:?}, {drag} of the exact drag");
    assert!(errors.iter().all(|error| *error < 0.015) && (drag - 1.0).abs() < 0.03);
    assert!(job.largest("T_max") < 1.25 && job.last("friction_force_x") == 0.0);
}

#[test]
fn an_inviscid_wall_is_a_plane_of_symmetry_on_any_grid() {
    for grid in ["", "grid.y = 'y + 0.1 * y^2'", "grid.x = 'x + 0.2 * sin(y + z)'\ngrid.y = 'y + 0.2 * sin(x)'"] {
        // A wall's temperature does not reach a gas that conducts no heat.
        let [mirrored, walled] =
            [["'symmetry'"; 2], ["'wall'", "{ kind = 'wall', temperature = 2 }"]].map(|[plain, warm]| {
                let case = flow(&format!(
                    "grid.points = [8, 7, 9]\n{grid}\nboundary = {{ x = {plain}, y = {plain}, z = {warm} }}
                initial = {{ u = 0.3, v = '0.2 * cos(x)', w = '0.1 * y' }}\ntime = {{ dt = 0.05, steps = 1 }}"
                ));
                after(&case, 10)
            });
        assert!(distance(&mirrored, &walled, &FIELDS) < 1e-12, "{grid}");
    }
}

#[test]
fn an_unresolved_boundary_layer_stays_below_the_stagnation_temperature() {
    let upside_down = "--set grid.y=y-y*0.176*max(x,0) --set boundary.y=['outflow','wall']";
    let struck_plate = "--set grid.y=y --set boundary.y=['wall',{kind='inflow',rho=1.46,u=0.87,v=-0.15,T=1.17}]";
    for (keys, mach) in
        [("", 2.0), (upside_down, 2.0), (struck_plate, 2.0), ("--set time.cfl=0.4 --set time.end=4", 5.0)]
    {
        let job = Job::run(WEDGE, &format!("--set flow.reynolds=1e5 --set flow.mach={mach} {keys}"));
        let share = job.largest("T_max") / (1.0 + 0.2 * mach * mach);
        println!("Mach {mach} {keys}: T reaches {share:.3} of the stagnation value");
        assert!((0.9..1.04).contains(&share) && job.last("T_min") > 0.9);
    }
}

#[test]
fn a_closed_box_keeps_its_mass_and_its_energy() {
    let grids = [
        "grid = { points = [14, 12], y = 'y + 0.05 * y^2' }",
        "grid = { points = [14, 12], x = 'x + 0.3 * sin(y) + 0.2 * y', y = 'y + 0.3 * abs(x - 3)' }",
        "grid = { points = [9, 8, 7], x = 'x + 0.2 * sin(y + z)', y = 'y + 0.2 * sin(x) * z / 6', z = 'z + 0.1 * x + 0.2 * cos(y)' }\nboundary.z = 'wall'",
    ];
    let choices = ["", "--set flow.reynolds=30", "--set flow={scheme='central',reynolds=100,filter=true}"];
    for (grid, keys) in grids.iter().flat_map(|grid| choices.map(|keys| (grid, keys))) {
        let case = format!(
            "{grid}\nboundary.x = 'wall'\nboundary.y = ['symmetry', 'wall']
            initial.p = '1 + 0.5 * exp(-(x - 2)^2 - (y - 1)^2)'\ntime = {{ cfl = 0.4, steps = 40 }}"
        );
        let job = Job::run(&case, keys);
        let [mass, energy] = ["mass", "energy"].map(|name| job.last(name) / job.column(name)[0] - 1.0);
        println!("{keys} {grid}: mass drifts by {mass:.1e}, and energy by {energy:.1e}");
        assert!(mass.abs() < 1e-13 && energy.abs() < 1e-13 && job.last("kinetic_energy") > 1e-4);
    }
}

#[test]
fn a_stream_along_a_flat_wall_stays_uniform_on_a_distorted_grid() {
    for scheme in ["weno5", "central"] {
        let case = flow(&format!(
            "grid = {{ points = [9, 8, 10], x = 'x + 0.3 * sin(y + z)', y = 'y + 0.3 * sin(y / 2) * sin(x + z)', z = 'z + 0.3 * cos(x - y)' }}
            boundary.y = 'wall'\ninitial = {{ u = 0.8, w = -0.3 }}\nflow.scheme = '{scheme}'\ntime = {{ cfl = 0.4, steps = 1 }}"
        ));
        let change = distance(&after(&case, 0), &after(&case, 20), &FIELDS);
        assert!(change < 1e-12, "{scheme}: {change:e}");
    }
}

#[test]
fn an_inviscid_wall_that_blows_drives_the_shock_of_a_piston() {
    // Behind a shock of Mach 1.5 the gas moves at 25/36, and has 59/24 of the pressure and 54/29 of the density.
    let case = flow(
        "grid = { points = [101], size = 1 }\ntime = { cfl = 0.4, steps = 1 }
        boundary.x = [{ kind = 'wall', u = '25 / 36', v = 3, temperature = '59 / 24 * 29 / 54' }, 'outflow']",
    );
    let simulation = until(&case, 0.5);
    let pressure = whole(&simulation, "rho") * whole(&simulation, "T");
    assert!(max_norm((0..65).map(|i| pressure[[0, 0, i]] * 24.0 / 59.0 - 1.0)) < 0.01, "{pressure}");
    assert!(max_norm(whole(&simulation, "v")) == 0.0);
}

#[test]
fn the_series_has_the_pressure_and_the_friction_on_walls() {
    // Couette flow on a slant, over a wall 3 long. The other half of the low face is no wall.
    let job = Job::run(
        "grid = { points = [6, 9], size = [3, 2], x = '0.8 * x - 0.6 * y', y = '0.6 * x + 0.8 * y' }\ntime.steps = 0
        boundary.y = [{ kind = 'wall', where = 'index_x < 2.5', otherwise = 'symmetry' }, 'outflow']
        initial = { u = '0.8 * (0.8 * y - 0.6 * x)', v = '0.6 * (0.8 * y - 0.6 * x)', p = 2 }\nflow = { reynolds = 10, viscosity = 'constant' }",
        "",
    );
    for (axis, along, inward) in [("x", 0.8, -0.6), ("y", 0.6, 0.8), ("z", 0.0, 0.0)] {
        let [total, pressure, friction] =
            ["", "pressure_", "friction_"].map(|part| job.last(&format!("{part}force_{axis}")));
        assert!(
            max_norm([pressure + 1.5 * 2.0 * inward, friction - 1.5 * 0.1 * along, total - pressure - friction])
                < 1e-12
        );
    }
}

/// Ghia, Ghia and Shin, J. Comput. Phys. 48, 387 (1982), have a least u of -0.21 on the centre line at Re = 100.
#[test]
fn a_lid_drives_the_vortex_of_a_cavity_and_piles_no_mass_into_its_corners() {
    let case =
        "grid = { points = [25, 25], size = 1 }\nflow = { mach = 0.3, reynolds = 100 }\ntime = { end = 8, cfl = 0.8 }
        boundary = { x = 'wall', y = ['wall', { kind = 'wall', velocity = [1, 0, 0] }] }";
    for scheme in ["central", "weno5"] {
        let job = Job::run(case, &format!("--set flow.scheme={scheme}"));
        let least = (0..25).map(|j| job.field("u")[[j, 12]]).fold(0.0, f64::min);
        let (compression, leak) = (max_norm(job.field("rho") - 1.0), job.last("mass") / job.column("mass")[0] - 1.0);
        println!("{scheme}: u reaches {least:.3}, rho is within {compression:.2} of 1, and mass drifts by {leak:.1e}");
        assert!((least + 0.21).abs() < 0.025 && compression < 0.4 && leak.abs() < 1e-12);
    }
}
