//! Against LAMMPS and NIST. `SLABWISE_REFERENCE` names the folder that holds `md/`.

use super::{ALONE, Layout, atoms, largest_difference, printed, rows, run, solver};
use crate::common::{Run, Sandbox, files_under, max_norm};
use std::fs;
use std::path::{Path, PathBuf};

const TOLERANCE: f64 = 1e-9;
const LAYOUTS: [Layout; 5] = [(1, 1), (1, 3), (2, 2), (3, 1), (4, 3)];

fn folder(case: &str) -> PathBuf {
    Path::new(&std::env::var_os("SLABWISE_REFERENCE").expect("SLABWISE_REFERENCE is set")).join("md").join(case)
}

fn expected(case: &str, file: &str) -> String {
    fs::read_to_string(folder(case).join(file)).unwrap()
}

/// A working directory with the inputs of a case, but without its answers.
fn copy_of(case: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for path in files_under(&folder(case)).into_iter().filter(|path| path.extension().is_some_and(|own| own != "dump"))
    {
        fs::write(sandbox.path(path.file_name().unwrap().to_str().unwrap()), fs::read(&path).unwrap()).unwrap();
    }
    sandbox
}

/// The unwrapped positions and the velocities of `final.dump`.
fn state(dump: &str) -> Vec<Vec<f64>> {
    let bounds = &rows(dump)[2..5];
    let [xy, xz, yz] = [0, 1, 2].map(|axis| bounds[axis].get(2).copied().unwrap_or(0.0));
    // The bounds of a triclinic dump enclose its tilts.
    let slack = [xy.abs() + xz.abs(), yz.abs(), 0.0];
    let [lx, ly, lz] = [0, 1, 2].map(|axis| bounds[axis][1] - bounds[axis][0] - slack[axis]);
    let unwrapped = |row: Vec<f64>| {
        let [id, x, y, z, i, j, k, vx, vy, vz] = row[..] else { panic!("{row:?}") };
        vec![id, x + i * lx + j * xy + k * xz, y + j * ly + k * yz, z + k * lz, vx, vy, vz]
    };
    atoms(dump).into_iter().map(unwrapped).collect()
}

/// The largest differences of the forces, of the thermo table, and of the last state.
fn differences(case: &str, layout: Layout) -> [f64; 3] {
    let sandbox = copy_of(case);
    let outcome = solver(&sandbox, layout, "in.case").succeeds();
    let of = |file: &str, read: fn(&str) -> Vec<Vec<f64>>| {
        largest_difference(&read(&sandbox.read(file)), &read(&expected(case, file)))
    };
    // The first row is that of `run 0`.
    let thermo = largest_difference(&rows(&outcome.stdout)[1..], &rows(&expected(case, "thermo.txt")));
    let found = [of("forces0.dump", atoms), thermo, of("final.dump", state)];
    println!("{case} on {layout:?}: {found:?}");
    found
}

macro_rules! trajectories {
    ($($case:ident),*) => {$(
        #[test]
        #[ignore = "needs SLABWISE_REFERENCE"]
        fn $case() {
            for layout in LAYOUTS {
                assert!(differences(stringify!($case), layout).iter().all(|&own| own < TOLERANCE), "{layout:?}");
            }
        }
    )*};
}

trajectories!(lj_melt, ka_frozen, per_atom_mass, lj_triclinic, fene_melt, eam_cu, eam_cuni);

/// LAMMPS approximates the error function, which moves its forces by 2.7e-5 and its pressures by some hundredths.
#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn water_has_the_forces_of_the_exact_error_function() {
    let [forces, thermo, state] = differences("water_spcfw", (2, 1));
    assert!(forces < 3e-5 && thermo < 0.1 && state < 1e-5);
    for layout in LAYOUTS {
        let forces = water_forces(layout, "kspace_style ewald 1.0e-10\nkspace_modify gewald 0.48 kmax/ewald 14 14 14");
        let difference = largest_difference(&forces, &exact_water_forces());
        println!("water on {layout:?}: {difference:e}");
        assert!(difference < 1e-6);
    }
}

fn exact_water_forces() -> Vec<Vec<f64>> {
    rows(&expected("water_spcfw", "forces0_exact_erfc.txt"))
}

fn water_forces(layout: Layout, sum: &str) -> Vec<Vec<f64>> {
    let (sandbox, script) = (copy_of("water_spcfw"), expected("water_spcfw", "in.case"));
    let kept = script.lines().take_while(|line| *line != "run 100").filter(|line| !line.starts_with("kspace_modify"));
    run(
        &sandbox,
        layout,
        &kept.map(|line| if line.starts_with("kspace") { sum } else { line }).collect::<Vec<_>>().join("\n"),
    );
    atoms(&sandbox.read("forces0.dump"))
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn the_sums_meet_their_requested_accuracy() {
    // Between two unit charges an angstrom apart.
    const UNIT_FORCE: f64 = 332.06371;
    let exact = exact_water_forces();
    let requests = [("pppm", 1e-3), ("pppm", 1e-4), ("pppm", 1e-5), ("pppm", 1e-6), ("ewald", 1e-5)];
    for ((style, accuracy), layout) in requests.into_iter().zip(LAYOUTS) {
        let forces = water_forces(layout, &format!("kspace_style {style} {accuracy}"));
        let squares = forces.iter().flatten().zip(exact.iter().flatten()).map(|(a, b)| (a - b).powi(2));
        let error = (squares.sum::<f64>() / exact.len() as f64).sqrt() / UNIT_FORCE;
        println!("{style} {accuracy:e} on {layout:?}: {error:e}");
        assert!(error < accuracy);
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn velocity_create_gives_the_same_bits() {
    for ranks in [1, 3] {
        let sandbox = copy_of("velocity_create");
        solver(&sandbox, (ranks, 1), "in.case").succeeds();
        for name in ["geom_uniform.dump", "geom_gaussian.dump", "all_uniform.dump"] {
            assert_eq!(sandbox.read(name), expected("velocity_create", name), "{name} on {ranks}");
        }
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn the_benchmarks_print_the_same_digits() {
    let sandbox = copy_of("lammps_bench");
    sandbox.command("xz").args(["-d", "data.chain.xz"]).succeeds();
    for (name, layout) in [("lj", (2, 1)), ("melt", (1, 2)), ("eam", (2, 1)), ("chain", ALONE)] {
        let output = solver(&sandbox, layout, &format!("-in in.{name}")).succeeds().stdout;
        let table = expected("lammps_bench", &format!("thermo.{name}.txt"));
        let (ours, theirs) = (rows(&output), rows(&table));
        if name == "chain" {
            // Five standard deviations between two seeds, for the temperature, the energies and the pressure.
            let limits = [0.0, 0.03, 0.04, 0.04, 0.02, 0.25];
            assert_eq!(ours[0], theirs[0]);
            assert!((0..6).all(|column| (ours[1][column] - theirs[1][column]).abs() <= limits[column]), "{output}");
        } else {
            assert_eq!(ours, theirs, "{name}");
            assert!(output.contains(table.rsplit_once("# ").unwrap().1), "{output}");
        }
    }
}

#[track_caller]
fn assert_published(name: &str, ours: &[f64], published: &[f64]) {
    let error = max_norm(ours.iter().zip(published).map(|(a, b)| a / b - 1.0));
    println!("{name}: {error:e}");
    assert!(ours.len() == published.len() && error < 1e-4, "{ours:?} for {published:?}");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn nist_lennard_jones_energies() {
    let sandbox = copy_of("nist");
    let table = rows(&expected("nist", "lj_energies.txt"));
    assert_eq!(table.len(), 8);
    for row in table {
        let script = format!(
            "read_data lj{}.data\npair_style lj/cut {}\npair_coeff 1 1 1 1\nthermo_modify norm no\nrun 0
            variable pairs string '$(pe) $(3*press*vol)'\npair_modify tail yes\nrun 0\nprint 'found ${{pairs}} $(etail)'",
            row[0], row[3]
        );
        assert_published(
            &format!("lj {:?}", &row[..4]),
            &printed(&run(&sandbox, ALONE, &script), "found")[0],
            &row[4..7],
        );
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn nist_water_energies() {
    // NIST's Coulomb constant in K A over that of the real units, so that energies divide into its kelvins.
    const KELVIN: f64 = 332.06371 / 167_100.95;
    let table = rows(&expected("nist", "spce_energies.txt"));
    assert_eq!(table.len(), 4);
    for row in table {
        let [number, molecules, edge, dispersion, tail, real, fourier, own, intra, total] = row[..] else { panic!() };
        let lines = expected("nist", &format!("spce{number}.xyz"));
        let atom = |(n, line): (usize, &str)| {
            let (kind, charge) = if n % 3 == 0 { (1, -0.8476) } else { (2, 0.4238) };
            format!("{} {} {kind} {charge} {}\n", n + 1, n / 3 + 1, &line[1..])
        };
        let bond = |n: usize| format!("{} 1 {} {}\n", n + 1, n / 2 * 3 + 1, n / 2 * 3 + 2 + n % 2);
        let bounds = ["x", "y", "z"].map(|axis| format!("{} {} {axis}lo {axis}hi\n", -edge / 2.0, edge / 2.0)).concat();
        let data = format!(
            "SPC/E\n\n{} atoms\n{} bonds\n2 atom types\n1 bond types\n{bounds}\nAtoms\n\n{}\nBonds\n\n{}",
            3.0 * molecules,
            2.0 * molecules,
            lines.lines().skip(2).enumerate().map(atom).collect::<String>(),
            (0..2 * molecules as usize).map(bond).collect::<String>()
        );
        let sandbox = Sandbox::new();
        sandbox.write("water.data", &data);
        let script = format!(
            "units real\natom_style full\nread_data water.data\nmass * 1\npair_style lj/cut/coul/long 10
            pair_coeff * * 0 1\npair_coeff 1 1 {} 3.16555789\npair_modify tail yes\nbond_style harmonic\nbond_coeff 1 0 1
            kspace_style ewald 1e-5\nkspace_modify gewald {} kmax/ewald 5 5 5\nrun 0
            print 'found $(evdwl-etail) $(etail) $(ecoul) $(elong) $(pe)'",
            78.197_431_11 * KELVIN,
            5.6 / edge
        );
        let ours: Vec<_> =
            printed(&run(&sandbox, (2, 1), &script), "found")[0].iter().map(|own| own / KELVIN).collect();
        assert_published(&format!("spce {number}"), &ours, &[dispersion, tail, real + intra, fourier + own, total]);
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn a_script_reads_the_data_files_of_other_programs() {
    let sandbox = copy_of("foreign_data");
    let (mut script, mut wanted) = (String::new(), Vec::new());
    for line in expected("foreign_data", "expected.txt").lines().skip(1) {
        let [file, style, numbers] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        script += &format!(
            "clear\natom_style {style}\nread_data {file} nocoeff\nmass * 1
            print 'found $(atoms) $(bonds) $(angles) $(dihedrals) $(lx) $(ly) $(lz) $(xy) $(xz) $(yz) &
                $(xcm(all,x)) $(xcm(all,y)) $(xcm(all,z))'\n"
        );
        wanted.extend(rows(numbers));
    }
    assert!(largest_difference(&printed(&run(&sandbox, (3, 1), &script), "found"), &wanted) < TOLERANCE);
}

/// LAMMPS's own tests of single styles, at step 0 and after four steps, to their own relative tolerance.
#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn bonded_styles_pass_the_tests_of_lammps() {
    let tests = [("bond", "harmonic"), ("bond", "fene"), ("angle", "harmonic"), ("dihedral", "opls")];
    for ((kind, style), layout) in tests.into_iter().map(|test| (test, ALONE)).chain([(tests[3], (3, 2))]) {
        let yaml = expected("styles", &format!("{kind}-{style}.yaml"));
        // A value is the rest of its key's line, or the indented lines below it.
        let numbers = |key: &str| {
            let (first, rest) = yaml.split_once(&format!("\n{key}:")).unwrap().1.split_once('\n').unwrap();
            let block = rest.lines().take_while(|line| line.starts_with(' '));
            rows(&Vec::from_iter([first].into_iter().chain(block)).join("\n"))
        };
        let words = |row: &Vec<f64>| row.iter().map(|number| format!(" {number}")).collect::<String>();
        let coefficients = Vec::from_iter(numbers(&format!("{kind}_coeff")).iter().map(words));
        let stress = (1..=6).map(|n| format!(" $(c_virial[{n}]*vol/68568.415:%.17g)")).collect::<String>();
        let report = |stage: &str| {
            format!(
                "print '{stage}_energy $(pe:%.17g)'\nprint '{stage}_stress{stress}'
                write_dump all custom {stage}.dump id fx fy fz modify format float %.17g"
            )
        };
        let script = format!(
            "units real\natom_style full\nneigh_modify delay 2 every 2 check no\ntimestep 0.1\nread_data {} nocoeff
            {kind}_style {style}\n{kind}_coeff{}\ncompute virial all pressure NULL {kind}
            run 0\n{}\nfix move all nve\nrun 4\n{}",
            folder("styles").join("data.fourmol").display(),
            coefficients.join(&format!("\n{kind}_coeff")),
            report("init"),
            report("run")
        );
        let sandbox = Sandbox::new();
        let outcome = run(&sandbox, layout, &script);
        for stage in ["init", "run"] {
            for quantity in ["energy", "stress", "forces"] {
                let key = format!("{stage}_{quantity}");
                let forces = || atoms(&sandbox.read(&format!("{stage}.dump")));
                let (ours, theirs) =
                    (if quantity == "forces" { forces() } else { printed(&outcome, &key) }, numbers(&key));
                let error = largest_difference(&ours, &theirs) / max_norm(theirs.concat());
                println!("{kind} {style} {key}: {error:e}");
                assert!(error < numbers("epsilon")[0][0], "{kind} {style} {key}: {error:e}");
            }
        }
    }
}
