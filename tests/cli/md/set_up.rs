//! Set-ups that could lose an atom at a face, tear a bond, or take a time that grows as the square of their length.

use super::{ALONE, largest_difference, prepared, printed, run};
use crate::common::{Run, Sandbox};
use std::time::Instant;

#[test]
fn remap_keeps_points_that_lie_a_rounding_error_from_a_face() {
    let hard =
        ["-1e-17", "-1e-16", "-0", "0", "4.9", "4.8999999999999995", "9.8", "14.7", "-4.9", "-4.900000000000001"];
    for region in ["block 0 4.9 0 4.9 0 4.9", "prism 0 4.9 0 4.9 0 4.9 0.7 -1.1 0.3"] {
        let line = |n: usize| {
            format!("create_atoms 1 single {} {} {} remap yes\n", hard[n % 10], hard[n / 10 % 10], hard[n / 100])
        };
        let script = format!(
            "region box {region}\ncreate_box 1 box\n{}print 'found $(atoms) $(bound(all,zmin)>-1e-12) $(bound(all,zmax)<4.9)'",
            (0..1000).map(line).collect::<String>()
        );
        assert_eq!(printed(&run(&Sandbox::new(), ALONE, &script), "found"), [[1000.0, 1.0, 1.0]], "{region}");
    }
}

/// Many sites of these lattices lie on the faces, to rounding.
#[test]
fn a_crystal_stays_perfect_through_every_command_that_wraps_it() {
    let boxes = [
        ("orient x 1 1 0 orient y -1 1 0 orient z 0 0 1", "block -2 1 -1 2 0 3", 216.0),
        ("", "prism -1 2 0 3 -3 0 1 -1 1", 108.0),
    ];
    for (orientation, region, atoms) in boxes {
        let measure = "run 0\nprint 'found $(atoms) $(pe)'\n";
        let forces = "mass 1 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\n";
        let script = format!(
            "lattice fcc 0.8442 {orientation}\nregion box {region}\ncreate_box 1 box\ncreate_atoms 1 region box\n{forces}{measure}
            displace_atoms all move -1 2 -3\n{measure}write_data moved.data nocoeff\nclear\nread_data moved.data\n{forces}{measure}
            replicate 2 1 3\n{measure}"
        );
        // The energy of this crystal is the first that the benchmark in.lj of LAMMPS prints.
        let perfect = [1.0, 1.0, 1.0, 6.0].map(|copies| vec![copies * atoms, -6.773_368_1]);
        let found = printed(&run(&Sandbox::new(), (1, 2), &script), "found");
        assert!(largest_difference(&found, &perfect) < 1e-7, "{region}: {found:?}");
    }
}

/// A data file without image flags. Its box is `length` long along x.
fn chain(length: f64, positions: &[[f64; 3]], bonds: &[[usize; 2]], angles: &[[usize; 3]]) -> String {
    fn section<T>(name: &str, rows: &[T], row: impl Fn(&T) -> String) -> String {
        let rows: String = rows.iter().zip(1..).map(|(own, number)| format!("{number} 1 {}\n", row(own))).collect();
        if rows.is_empty() { rows } else { format!("\n{name}\n\n{rows}") }
    }
    format!(
        "a chain\n\n{} atoms\n{} bonds\n{} angles\n1 atom types\n1 bond types\n1 angle types\n0 {length} xlo xhi\n\
         0 5 ylo yhi\n0 5 zlo zhi\n\nMasses\n\n1 1\n{}{}{}",
        positions.len(),
        bonds.len(),
        angles.len(),
        section("Atoms", positions, |[x, y, z]| format!("1 {x} {y} {z}")),
        section("Bonds", bonds, |[a, b]| format!("{a} {b}")),
        section("Angles", angles, |[a, b, c]| format!("{a} {b} {c}"))
    )
}

const BONDED: &str = "atom_style angle\npair_style lj/cut 1.5\nbond_style harmonic\nangle_style harmonic
    read_data chain.data\npair_coeff * * 1 0.9\nangle_coeff 1 5 170\n";
const ZIGZAG: [[f64; 3]; 4] = [[0.1, 1.0, 1.0], [1.1, 1.1, 1.0], [2.1, 1.0, 1.2], [3.2, 1.0, 1.0]];

#[test]
fn replicate_repeats_a_structure_that_closes_through_a_face() {
    let sandbox = Sandbox::new();
    let angles = [[1, 2, 3], [2, 3, 4], [3, 4, 1], [2, 1, 4]];
    sandbox.write("chain.data", &chain(4.2, &ZIGZAG, &[[1, 2], [2, 3], [3, 4], [4, 1]], &angles));
    let measure = "run 0\nprint 'found $(ebond) $(eangle) $(evdwl) $(pxx)'\n";
    let script = format!("{BONDED}bond_coeff 1 30 1\n{measure}replicate 2 1 1\n{measure}replicate 3 2 4\n{measure}");
    for layout in [ALONE, (3, 1)] {
        let found = printed(&run(&sandbox, layout, &script), "found");
        assert!(found[0][0] < 0.2 && largest_difference(&found, &vec![found[0].clone(); 3]) < 1e-10, "{found:?}");
    }
}

#[test]
fn replicate_keeps_molecules_whole_with_or_without_image_flags() {
    let sandbox = Sandbox::new();
    let script = format!(
        "{BONDED}replicate 3 1 1\nbond_coeff 1 30 1\ngroup last molecule 3\nrun 0\nprint 'found $(ebond) $(gyration(last))'"
    );
    // The first lies across a face. The second is whole, but longer than half of its box.
    for (length, ends) in [(4.0, [0.5, 3.5]), (1.7, [0.2, 1.2])] {
        sandbox.write("chain.data", &chain(length, &ends.map(|x| [x, 1.0, 1.0]), &[[1, 2]], &[]));
        let found = printed(&run(&sandbox, (2, 1), &script), "found");
        assert!(largest_difference(&found, &[vec![0.0, 0.5]]) < 1e-12, "{found:?}");
    }
}

#[test]
fn a_bond_that_could_lead_to_the_wrong_image_is_refused() {
    let sandbox = Sandbox::new();
    let pair = |length: f64, bonds: &[[usize; 2]]| chain(length, &[[0.1, 1.0, 1.0], [1.6, 1.0, 1.0]], bonds, &[]);
    let jobs = [
        (pair(2.5, &[[1, 2]]), "bond_coeff 1 30 1.5", "spans more than half of the box"),
        (pair(2.5, &[[1, 2]]), "replicate 2 1 1\nbond_coeff 1 30 1", "give `bond_coeff` before `replicate`"),
        (pair(3.0, &[[1, 2], [2, 1]]), "replicate 2 1 1", "atom 1 has several bonds to atom 2"),
    ];
    for (data, commands, phrase) in jobs {
        sandbox.write("chain.data", &data);
        prepared(&sandbox, ALONE, &format!("{BONDED}{commands}\nrun 0"), "").fails(2, &[phrase]);
    }
}

/// A script with a few commands for each of so many molecules of three atoms.
fn one_by_one(molecules: usize) -> String {
    let commands = |n: usize| {
        let ([x, y, z], id) = ([n % 40, n / 40 % 40, n / 1600].map(|index| 4 * index + 2), 3 * n + 1);
        format!("create_atoms 0 single {x} {y} {z} mol bent {id}\nset atom {id} vx $(z[{id}])\ngroup firsts id {id}\n")
    };
    format!(
        "echo none\natom_style full\nregion box block 0 160 0 160 0 160\ncreate_box 3 box bond/types 1 angle/types 1
        mass * 1\nmolecule bent bent.mol\n{}compute last all reduce max v_molecule\nvariable molecule atom mol
        print 'found $(atoms) $(bonds) $(count(firsts)) $(c_last)'\n",
        (0..molecules).map(commands).collect::<String>()
    )
}

#[test]
fn molecules_that_are_made_one_by_one_are_the_same_on_any_ranks() {
    let [alone, spread] = [1, 3].map(|ranks| {
        let sandbox = Sandbox::new();
        sandbox.write("bent.mol", include_str!("bent.mol"));
        let script =
            one_by_one(29) + "bond_style harmonic\nbond_coeff 1 1 2\nfix move all nve\nrun 0\nwrite_data all.data";
        let outcome = run(&sandbox, (ranks, 1), &script);
        assert!(
            printed(&outcome, "found") == [[87.0, 58.0, 29.0, 29.0]]
                && outcome.stdout.contains("29 atoms in group firsts")
        );
        sandbox.read("all.data")
    });
    assert!(alone == spread);
}

#[test]
fn commands_about_one_atom_take_a_time_that_does_not_grow_with_the_atoms() {
    let sandbox = Sandbox::new();
    sandbox.write("bent.mol", include_str!("bent.mol"));
    let [few, many] = [2_000, 20_000].map(|molecules| {
        sandbox.write("long.in", &one_by_one(molecules));
        let (mut job, start) = (prepared(&sandbox, ALONE, "include long.in", ""), Instant::now());
        assert_eq!(printed(&job.succeeds(), "found")[0][2], molecules as f64);
        start.elapsed().as_secs_f64()
    });
    // Ten times the lines would take a hundred times as long if each looked at all atoms.
    assert!(many < 30.0 * few, "{few} s and {many} s");
}
