//! Stretched and curved grids, and the files that they come from.

use super::files::{farthest, last, npy, record};
use super::{FIELDS, SCHEMES, WAVY, flow, mean_error};
use crate::common::{Run, Sandbox, devices};
use crate::support::{after, distance, whole};
use std::f64::consts::TAU;

#[test]
fn a_uniform_stream_stays_uniform_on_a_distorted_grid() {
    let faces = "boundary.x = [{ kind = 'inflow', velocity = [0.8, -0.3, 0.5] }, 'outflow']\nboundary.y = 'outflow'";
    let rough =
        "grid = { points = [11, 10, 9], x = 'x + 0.1 * noise()', y = 'y + 0.1 * noise()', z = '0.1 * noise() - z' }";
    let open = format!("{rough}\n{faces}\nboundary.z = 'outflow'");
    for (number, scheme) in SCHEMES.into_iter().enumerate() {
        for grid in [&format!("grid.points = [11, 10, 9]\n{WAVY}"), &open] {
            let case = flow(&format!(
                "{grid}\ninitial = {{ u = 0.8, v = -0.3, w = 0.5 }}\ntime = {{ cfl = 0.4, steps = 1 }}
                flow = {{ scheme = '{scheme}', reynolds = 100, characteristic = {} }}",
                number % 2 == 0
            ));
            let change = distance(&after(&case, 0), &after(&case, 30), &FIELDS);
            println!("{scheme}: the stream changes by {change:.1e}");
            assert!(change < 1e-12, "{scheme} on {grid}");
        }
    }
}

#[test]
fn each_scheme_has_its_design_order_on_a_wavy_grid() {
    for (number, (scheme, order)) in SCHEMES.into_iter().zip([5.0, 7.0, 4.0, 7.0, 6.0, 2.0, 6.0, 6.0]).enumerate() {
        let amplitude = if scheme == "weno7" { 1e-4 } else { 0.05 };
        let [coarse, fine] = [32, 64].map(|n| {
            let n = if order < 5.0 { 2 * n } else { n };
            let case = flow(&format!(
                "grid = {{ points = [{n}, {n}], x = 'x + 0.2 * sin(y)', y = 'y + 0.2 * sin(x)' }}
                initial = {{ rho = '1 + {amplitude} * sin(x + y)', u = 0.7, v = 0.3, p = 1 }}
                flow = {{ scheme = '{scheme}', characteristic = {} }}\ntime = {{ dt = 1e-3, steps = 1 }}",
                number % 2 == 0
            ));
            mean_error(&after(&case, 50), "rho", |[i, j, _]| {
                let [x, y] = [i, j].map(|index| TAU * index / n as f64);
                1.0 + amplitude * (x + y + 0.2 * (x.sin() + y.sin()) - 0.05).sin()
            })
        });
        let rate = (coarse / fine).log2();
        println!("{scheme} on a wavy grid: order {rate:.2}, error {fine:.1e}");
        assert!(rate > order - 0.25, "{scheme}: {coarse:e} {fine:e}");
    }
}

#[test]
fn viscous_terms_are_right_on_stretched_and_curved_grids() {
    for grid in ["grid.x = 'x + 0.3 * sin(x)'", "grid.x = 'x + 0.3 * sin(y)'\ngrid.y = 'y + 0.2 * sin(x)'"] {
        let wave = |factor: f64| {
            flow(&format!(
                "grid.points = [32, 32]\n{grid}\ninitial = {{ u = '{factor} * sin(x + y)', v = '-{factor} * sin(x + y)' }}
                flow = {{ reynolds = 10, scheme = 'central', viscous_order = 8 }}\ntime = {{ dt = 0.01, steps = 1 }}"
            ))
        };
        let error = distance(&after(&wave(1e-5), 100), &after(&wave(1e-5 * (-0.2f64).exp()), 0), &["u", "v"]);
        assert!(error < 1e-10, "{grid}: {error:e}");
    }
}

#[test]
fn a_turned_grid_gives_the_turned_flow() {
    let turned = |angle: f64, grid: &str| {
        let case = flow(&format!(
            "constants = {{ c = 'cos({angle})', s = 'sin({angle})' }}\ngrid.points = [24, 20]\n{grid}
            boundary = {{ x = ['wall', {{ kind = 'outflow', non_reflecting = false }}], y = ['symmetry', {{ kind = 'wall', temperature = 1.1 }}] }}
            initial.p = '1 + 0.3 * exp(-(c * x + s * y - 4)^2 - (c * y - s * x - 2)^2)'
            flow = {{ reynolds = 30, scheme = 'central' }}\ntime = {{ dt = 0.03, steps = 1 }}"
        ));
        after(&case, 100)
    };
    let (straight, slanted) = (turned(0.0, ""), turned(0.7, "grid.x = 'c * x - s * y'\ngrid.y = 's * x + c * y'"));
    let along = whole(&slanted, "u") * 0.7f64.cos() + whole(&slanted, "v") * 0.7f64.sin();
    assert!(distance(&straight, &slanted, &["rho", "T"]).max(farthest(&along, &whole(&straight, "u"))) < 1e-12);
}

#[test]
fn a_curved_grid_keeps_a_blast_positive() {
    let case = flow(
        "grid = { points = [48, 48], x = 'x + 0.3 * sin(y)', y = 'y + 0.3 * sin(x)' }\ntime = { cfl = 0.4, steps = 1 }
        initial = { p = 'if((x - 3)^2 + (y - 3)^2 < 0.5, 1000, 0.01)', rho = 'if(x > 3, 1, 1e-3)' }",
    );
    assert!(after(&case, 150).reduce("T").unwrap().min > 0.0);
}

const POINTS: [usize; 3] = [12, 10, 9];

/// x, y and z of a grid that is periodic along x and z, with so many `more` points along those.
fn coordinates(more: usize) -> ([usize; 3], Vec<f64>) {
    let size @ [nx, ny, nz] = [POINTS[0] + more, POINTS[1], POINTS[2] + more];
    let place = |n: usize| {
        let [x, y, z] =
            [(n % nx) as f64 * TAU / 12.0, (n / nx % ny) as f64 * TAU / 9.0, (n / nx / ny) as f64 * TAU / 9.0];
        [x + 0.25 * y, y + 0.1 * x.sin(), z + 0.1 * y]
    };
    (size, (0..3).flat_map(|axis| (0..nx * ny * nz).map(move |n| place(n)[axis])).collect())
}

#[test]
fn formulas_arrays_and_plot3d_files_give_the_same_flow() {
    let sandbox = Sandbox::new();
    let run = |grid: &str| {
        let grid = grid.replace("FOLDER", &sandbox.path("").display().to_string());
        let rest =
            "boundary.y = 'wall'\ninitial.u = 'sin(y) * cos(z)'\nflow.reynolds = 30\ntime = { dt = 0.05, steps = 1 }";
        after(&flow(&format!("grid.points = {POINTS:?}\n{grid}\n{rest}")), 5)
    };
    let expected = run("grid.x = 'x + 0.25 * y'\ngrid.y = 'y + 0.1 * sin(x)'\ngrid.z = 'z + 0.1 * y'");
    let check = |grid: &str, tolerance: f64| {
        let difference = distance(&run(grid), &expected, &FIELDS);
        assert!(difference < tolerance, "{grid}: {difference:e}");
    };
    // Without a point that repeats the first, the period is an estimate.
    for (more, tolerance) in [(1, 1e-12), (0, 1e-6)] {
        let ([nx, ny, nz], all) = coordinates(more);
        let (volume, write) =
            (nx * ny * nz, |name: &str, bytes: &[u8]| std::fs::write(sandbox.path(name), bytes).unwrap());
        write("x.npy", &npy(&[ny, nx], &all[..nx * ny]));
        write("y.npy", &npy(&[nz, ny, nx], &all[volume..][..volume]));
        check("grid.x.file = 'FOLDER/x.npy'\ngrid.y.file = 'FOLDER/y.npy'\ngrid.z = 'z + 0.1 * y'", tolerance);

        let sizes = [nx, ny, nz].map(|size| size as u32);
        let (sizes_le, values) = (bytemuck::cast_slice(&sizes), bytemuck::cast_slice(&all));
        let single: Vec<_> = all.iter().flat_map(|&own| (own as f32).to_be_bytes()).collect();
        let text: String = all.iter().map(|own| format!("{own:e}\r\n").replace('e', "D")).collect();
        for (bytes, tolerance) in [
            ([record(&1u32.to_le_bytes()), record(sizes_le), record(values)].concat(), tolerance),
            ([sizes_le, values, &2u32.to_le_bytes().repeat(volume)].concat(), tolerance),
            ([sizes.map(u32::to_be_bytes).concat(), single].concat(), 1e-5),
            (format!("1\n{nx} {ny} {nz}\n{text}").into(), tolerance),
        ] {
            write("grid.xyz", &bytes);
            check("grid.plot3d = 'FOLDER/grid.xyz'", tolerance);
        }
    }
}

#[test]
fn a_plot3d_grid_with_a_blanked_hole_is_refused() {
    let (sandbox, (sizes, all)) = (Sandbox::new(), coordinates(0));
    let flags: Vec<u32> = (0..all.len() / 3).map(|number| u32::from(number != 3 + 12 * (2 + 10))).collect();
    let words = sizes.iter().map(usize::to_string).chain(all.iter().map(f64::to_string));
    let text = words.chain(flags.iter().map(u32::to_string)).collect::<Vec<_>>().join("\n");
    let sizes = sizes.map(|size| size as u32);
    let binary: [&[u8]; 3] = [bytemuck::cast_slice(&sizes), bytemuck::cast_slice(&all), bytemuck::cast_slice(&flags)];
    sandbox.write(
        "case.toml",
        &format!("physics = 'flow'\ngrid = {{ points = {POINTS:?}, plot3d = 'grid.xyz' }}\ntime.steps = 1"),
    );
    for bytes in [text.into_bytes(), binary.concat()] {
        std::fs::write(sandbox.path("grid.xyz"), bytes).unwrap();
        sandbox.solver("case.toml").fails(2, &["grid.xyz", "[3, 2, 1] is blanked"]);
    }
}

#[test]
fn probes_and_planes_find_their_points_and_a_snapshot_starts_another_run() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.toml",
        "physics = 'flow'\ngrid = { points = [60, 40], size = ['2 * pi', 1], x = 'exp(2 * y) * cos(x)', y = 'exp(2 * y) * sin(x)' }
        boundary.y = ['symmetry', 'outflow']\ninitial.u = '0.01 * x'\ntime = { cfl = 0.4, steps = 2 }
        output = { probes.points = [[-3, -0.2], [0.1, 1.05]], streams.rim = { plane.j = 39, fields = ['p'] } }",
    );
    let solver = |keys: &str| sandbox.solver(&format!("case.toml --devices {} {keys}", devices(1)));
    solver("--output out").succeeds();
    let [x, y] = ["x", "y"].map(|name| sandbox.column_of("out/probes.csv", name));
    assert!((x[0] + 3.0).hypot(y[0] + 0.2) < 0.18 && (x[1] - 0.1).hypot(y[1] - 1.05) < 0.06, "{x:?} {y:?}");
    assert!((last(&sandbox.path("out/streams/rim"), "x")[0] - 2f64.exp()).abs() < 1e-12);
    assert!((sandbox.column("out", "mass")[0] / (0.5 * TAU * (4f64.exp() - 1.0)) - 1.0).abs() < 1e-3);
    solver("--output next --set initial={from='out/snapshots/step-000000002.h5'} --set time.steps=0").succeeds();
    assert!(
        farthest(&last(&sandbox.path("out/snapshots"), "rho"), &last(&sandbox.path("next/snapshots"), "rho")) == 0.0
    );
    solver("--output bad --set output.probes.points=[[0.2,0.1]]").fails(2, &["points[0]", "outside the grid"]);
    solver("--output out --resume --set time.steps=4 --set grid.x=2*exp(2*y)*cos(x)").fails(2, &["grid.x"]);
    sandbox.solver("report out").succeeds();
}

#[test]
#[ignore = "needs python3 with xarray, h5netcdf and vtk"]
fn vtk_shows_the_true_shape() {
    let sandbox = Sandbox::new();
    sandbox.write("shapes.py", include_str!("shapes.py"));
    let grids = [
        format!("grid.points = [9, 8, 7]\n{WAVY}"),
        "grid = { points = [9, 8], y = 'y + 0.3 * sin(x)' }".into(),
        "grid = { points = [9, 8, 7], y = 'y + 0.3 * sin(y)' }".into(),
        "grid = { points = [9, 8], x = 'x + 0.3 * sin(x)' }".into(),
    ];
    for (number, grid) in grids.iter().enumerate() {
        let rest = "initial.u = 'x + 2 * y + 4 * z'\ntime.steps = 0\noutput.streams.part = { plane.i = 2, stride = 2 }";
        sandbox.write("case.toml", &format!("physics = 'flow'\n{grid}\n{rest}"));
        sandbox.solver(&format!("case.toml --output {number} --devices {}", devices(2))).succeeds();
    }
    let outcome = sandbox.command("python3").args(["shapes.py", "0", "1", "2", "3"]).succeeds();
    assert_eq!(outcome.stdout.matches("in its true shape").count(), 8);
}
