//! For every term, forces and the virial are the derivatives of the energy.

use super::{printed, run};
use crate::common::{Sandbox, max_norm};

const STEP: f64 = 1e-5;
const MOLECULES: usize = 27;
/// Of the atoms of a molecule.
const MASSES: [f64; 3] = [1.0, 2.0, 1.0];
/// A, B and C.
const EDGES: [[f64; 3]; 3] = [[7.0, 0.0, 0.0], [0.7, 7.5, 0.0], [-0.5, 0.4, 8.0]];
/// The components of the virial, in the order of `pxx` to `pyz`.
const COMPONENTS: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];
/// The ends and the apex of some angles, by id, each with an axis.
const PROBES: [(usize, usize); 3] = [(1, 0), (41, 1), (81, 2)];

/// Bent chains of three charged atoms, with `strain` in one component, and one coordinate of a probe moved by `shift`.
/// All atoms are moved back by as much as keeps the centre of mass in place, as the forces of a mesh do.
fn data(([a, b], strain): ([usize; 2], f64), ((id, axis), shift): ((usize, usize), f64)) -> String {
    let strained = |mut point: [f64; 3]| {
        point[a] += strain * point[b];
        point
    };
    let [[lx, ..], [xy, ly, _], [xz, yz, lz]] = EDGES.map(strained);
    let atom = |n: usize| {
        let (molecule, member) = (n / 3, n % 3);
        let cell = [molecule % 3, molecule / 3 % 3, molecule / 9].map(|index| (index as f64 + 0.1) / 3.0);
        let arm = [[0.0; 3], [0.9, 0.3, 0.1], [1.0, 0.5, 1.05]][member];
        let jitter = |axis: usize| 0.1 * ((7 * n + 3 * axis) as f64).powi(2).sin();
        let site = |axis: usize| (0..3).map(|edge| cell[edge] * EDGES[edge][axis]).sum::<f64>();
        let mut position = strained([0, 1, 2].map(|axis| site(axis) + arm[axis] + jitter(axis)));
        position[axis] += if n + 1 == id { shift } else { 0.0 };
        position[axis] -= shift * MASSES[(id - 1) % 3] / (MOLECULES as f64 * MASSES.iter().sum::<f64>());
        let ([x, y, z], charge) = (position, [0.4, -0.8, 0.4][member]);
        format!("{} {} {} {charge} {x} {y} {z}\n", n + 1, molecule + 1, 1 + member % 2)
    };
    let bond = |n: usize| format!("{} 1 {} {}\n", n + 1, n / 2 * 3 + 1 + n % 2, n / 2 * 3 + 2 + n % 2);
    let angle = |n: usize| format!("{} 1 {} {} {}\n", n + 1, 3 * n + 1, 3 * n + 2, 3 * n + 3);
    // Each dihedral ends at the next molecule along z.
    let dihedral =
        |n: usize| format!("{} 1 {} {} {} {}\n", n + 1, 3 * n + 1, 3 * n + 2, 3 * n + 3, (n + 9) % MOLECULES * 3 + 1);
    format!(
        "chains\n\n{} atoms\n{} bonds\n{MOLECULES} angles\n{MOLECULES} dihedrals\n2 atom types\n1 bond types\n\
         1 angle types\n1 dihedral types\n0 {lx} xlo xhi\n\
         0 {ly} ylo yhi\n0 {lz} zlo zhi\n{xy} {xz} {yz} xy xz yz\n\nMasses\n\n1 1\n2 2\n\nAtoms\n\n{}\nBonds\n\n{}\nAngles\n\n{}\n\
         Dihedrals\n\n{}",
        3 * MOLECULES,
        2 * MOLECULES,
        (0..3 * MOLECULES).map(atom).collect::<String>(),
        (0..2 * MOLECULES).map(bond).collect::<String>(),
        (0..MOLECULES).map(angle).collect::<String>(),
        (0..MOLECULES).map(dihedral).collect::<String>()
    )
}

/// Two elements, whose functions fall smoothly to 0 at the cutoff of 3.
pub fn alloy() -> String {
    let table = |function: &dyn Fn(f64) -> f64| {
        (0..301).map(|n| format!("{}\n", function(0.01 * f64::from(n)))).collect::<String>()
    };
    let decay = |scale: f64| table(&|r| scale * (1.0 - r / 3.0).powi(4));
    let element =
        |scale: f64| format!("1 {scale} 1.0 fcc\n{}{}", table(&|rho| scale * (rho * rho - 3.0 * rho)), decay(scale));
    format!(
        "\n\n\n2 A B\n301 0.01 301 0.01 3.0\n{}{}{}{}{}",
        element(1.0),
        element(1.5),
        decay(5.0),
        decay(7.0),
        decay(4.0)
    )
}

fn check(terms: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("two.eam.alloy", &alloy());
    let (unstrained, unmoved) = ((COMPONENTS[0], 0.0), (PROBES[0], 0.0));
    let moved = PROBES.into_iter().flat_map(|probe| [STEP, -STEP].map(|shift| data(unstrained, (probe, shift))));
    let strained = COMPONENTS.into_iter().flat_map(|own| [STEP, -STEP].map(|strain| data((own, strain), unmoved)));
    let mut script = String::new();
    for (number, text) in moved.chain(strained).chain([data(unstrained, unmoved)]).enumerate() {
        sandbox.write(&format!("{number}.data"), &text);
        script += &format!(
            "clear\natom_style full\nread_data {number}.data\n{terms}\nthermo_modify norm no\nrun 0\nprint 'energy $(pe)'\n"
        );
    }
    script += "print 'derivatives $(fx[1]) $(fy[41]) $(fz[81]) $(pxx*vol) $(pyy*vol) $(pzz*vol) $(pxy*vol) $(pxz*vol) $(pyz*vol)'
        compute energy all pe/atom\ncompute stress all stress/atom NULL\ncompute sums all reduce sum c_energy c_stress[*]
        print 'shares $(c_sums[1]-pe) $(c_sums[2]+pxx*vol) $(c_sums[4]+pzz*vol) $(c_sums[5]+pxy*vol) $(c_sums[7]+pyz*vol)'";
    let outcome = run(&sandbox, (1, 2), &script);
    let (energies, derivatives) = (printed(&outcome, "energy").concat(), printed(&outcome, "derivatives").concat());
    let differences: Vec<_> = energies.chunks_exact(2).map(|pair| (pair[1] - pair[0]) / (2.0 * STEP)).collect();
    for range in [0..3, 3..9] {
        let scale = derivatives[range.clone()].iter().fold(0.0, |most: f64, own| most.max(own.abs()));
        let error = max_norm(range.map(|n| (differences[n] - derivatives[n]) / scale));
        println!("{}: {error:e}", terms.replace('\n', "; "));
        assert!(scale > 1e-3 && error < 1e-6, "{differences:?}\n{derivatives:?}");
    }
    assert!(printed(&outcome, "shares")[0].iter().all(|own| own.abs() < 1e-9), "{outcome}");
}

macro_rules! terms {
    ($($name:ident: $terms:literal,)*) => {$(
        #[test]
        fn $name() {
            check($terms);
        }
    )*};
}

terms! {
    lennard_jones: "pair_style lj/cut 2.5\npair_coeff 1 1 1 0.9\npair_coeff 2 2 0.5 1.1\nspecial_bonds lj 0.1 0.5 1",
    cut_coulomb: "pair_style coul/cut 3\npair_coeff * *\ndielectric 2\nspecial_bonds coul 0.3 0.6 1",
    ewald: "pair_style coul/long 3\npair_coeff * *\nkspace_style ewald 1e-6\nkspace_modify gewald 1 kmax/ewald 11 11 11",
    mesh: "pair_style lj/cut/coul/long 2 3\npair_coeff * * 0.1 1\nkspace_style pppm 1e-4\nkspace_modify gewald 1 mesh 16 18 20",
    embedded_atoms: "special_bonds lj/coul 1 1 1\npair_style eam/alloy\npair_coeff * * two.eam.alloy B A",
    harmonic_bonds: "bond_style harmonic\nbond_coeff 1 50 1.1",
    fene_bonds: "bond_style fene\nbond_coeff 1 30 1.5 1 1",
    harmonic_angles: "angle_style harmonic\nangle_coeff 1 20 100",
    opls_dihedrals: "dihedral_style opls\ndihedral_coeff 1 13 -4 7 2",
}
