//! A made-up molecule with every kind of term and frame, beside two ions and a molecule of three atoms.

use crate::comm::Communicator;
use crate::domain::Cell;
use crate::forcefield::amoeba::*;
use crate::forcefield::multipole::*;
use crate::math::random::RandomKey;

pub const POSITIONS: [[f64; 3]; 18] = [
    [0.0, 0.0, 0.0],
    [1.3, 0.7, 0.2],
    [2.6, 0.0, -0.1],
    [3.8, 0.9, 0.3],
    [5.1, 0.2, 0.9],
    [6.1, 1.1, 1.6],
    [-0.8, 0.6, 0.3],
    [0.1, -1.0, -0.4],
    [1.2, 1.8, 0.5],
    [2.7, -0.9, 0.6],
    [2.7, -0.4, -1.2],
    [5.0, -0.8, 1.4],
    [5.6, 0.1, -0.2],
    [3.0, 4.1, -1.0],
    [1.0, -2.2, 3.3],
    [4.0, 2.5, 4.2],
    [4.8, 3.1, 4.3],
    [3.3, 3.0, 4.7],
];
/// The two atoms of each bond. The atoms 13 and 14 are the ions.
fn bonds() -> impl Iterator<Item = [AtomIndex; 2]> {
    [0, 1, 2, 3, 4, 0, 0, 1, 2, 2, 4, 4, 15, 15].into_iter().zip((1..=12).chain([16, 17])).map(Into::into)
}

pub const CELL: Cell =
    Cell { low: [0.0; 3], high: [13.0, 12.5, 14.0], tilt: Some([1.0, -1.5, 0.8]), periodic: [true; 3] };

fn sites(neighbors: &[Vec<AtomIndex>]) -> Vec<AmoebaSite> {
    let site = |atom: usize| {
        let random =
            |stream: usize, size: f64| size * (RandomKey::new(atom as u64).with(stream as u64).uniform() - 0.5);
        let other_neighbor = |z: AtomIndex| neighbors[z as usize].iter().copied().find(|&x| x as usize != atom);
        let (frame, axes) = match (atom, &neighbors[atom][..]) {
            (_, []) => (FrameKind::None, [None; 3]),
            (5, &[z]) => (FrameKind::ZOnly, [Some(z), None, None]),
            (_, &[z]) => (FrameKind::ZThenX, [Some(z), other_neighbor(z), None]),
            (_, &[z, x]) => (FrameKind::Bisector, [Some(z), Some(x), None]),
            (0, &[z, x, y]) => (FrameKind::ZBisect, [z, x, y].map(Some)),
            (2, &[z, x, y, _]) => (FrameKind::ZThenX, [z, x, y].map(Some)),
            (4, &[z, x, y, _]) => (FrameKind::ThreeFold, [z, x, y].map(Some)),
            (_, bonded) => (FrameKind::ZThenX, [Some(bonded[0]), Some(bonded[1]), None]),
        };
        let ([x, y, z], [xx, yy, xy, xz, yz]) =
            ([1, 2, 3].map(|n| random(n, 0.3)), [4, 5, 6, 7, 8].map(|n| random(n, 0.1)));
        let (dipole, quadrupole) = match frame {
            FrameKind::None => ([0.0; 3], [0.0; 6]),
            FrameKind::ZOnly => ([0.0, 0.0, z], [xx, xx, -2.0 * xx, 0.0, 0.0, 0.0]),
            _ => ([x, y, z], [xx, yy, -xx - yy, xy, xz, yz]),
        };
        let is_end = neighbors[atom].len() == 1;
        AmoebaSite {
            mass: if is_end { 2.0 } else { 12.0 },
            vdw_class: is_end.into(),
            reduction: is_end.then(|| (neighbors[atom][0], 0.92)),
            multipole: Multipole { charge: 0.05 + random(0, 0.6), dipole, quadrupole },
            frame,
            axes,
            polarizability: if atom == 14 { 0.0 } else { 0.7 + random(9, 0.5) },
            thole_class: (atom == 13).into(),
            group: [0, 0, 2, 2, 2, 5, 0, 0, 0, 2, 2, 2, 2, 13, 14, 15, 15, 15][atom],
        }
    };
    (0..POSITIONS.len()).map(site).collect()
}

fn valence() -> Valence {
    let series = [-0.014, 5.6e-5, -7e-7, 2.2e-8];
    let energies = (0..49).map(|n| (f64::from(n % 7 % 6) * 1.1).sin() * (f64::from(n / 7 % 6) - 2.0).cos()).collect();
    let bond = |atoms: [_; 2]| BondStretch { atoms, stiffness: 300.0, rest: if atoms[1] > 5 { 1.1 } else { 1.5 } };
    let coupled = StretchBend { atoms: [2, 3, 4], couplings: [11.0, 18.0], lengths: [1.4, 1.5], angle: 110.0 };
    let fourier = [[0.9, 0.0], [0.5, 180.0], [0.3, 20.0], [0.2, 0.0], [0.1, 70.0], [0.4, 0.0]];
    let couplings @ [a, b, _] = [[1.0, 2.0, -3.0], [0.5, -1.0, 2.0], [3.0, 1.0, 0.7]];
    let (lengths, angles, phases) = ([1.4, 1.5, 1.45], [100.0, 120.0], [10.0, 180.0, 0.0]);
    let torsion_torsion = |chiral| TorsionTorsion { atoms: [0, 1, 2, 3, 4], chiral, surface: 0 };
    Valence {
        bonds: bonds().map(bond).collect(),
        bond_series: [-2.55, 3.793_125],
        angles: vec![
            Bend { atoms: [1, 2, 3], plane: None, stiffness: 50.0, rest: 105.0 },
            Bend { atoms: [16, 15, 17], plane: None, stiffness: 40.0, rest: 108.0 },
            Bend { atoms: [0, 1, 2], plane: Some(8), stiffness: 60.0, rest: 115.0 },
        ],
        angle_series: series,
        stretch_bends: vec![coupled],
        urey_bradleys: vec![BondStretch { atoms: [16, 17], stiffness: -7.0, rest: 1.45 }],
        urey_bradley_series: [0.3, 0.1],
        out_of_plane: [[8, 1, 0, 2], [0, 1, 2, 8]].map(|atoms| OutOfPlane { atoms, stiffness: 30.0 }).into(),
        out_of_plane_series: series,
        is_allinger: true,
        torsions: vec![Torsion { atoms: [1, 2, 3, 4], series: fourier }],
        pi_torsions: vec![PiTorsion { atoms: [6, 7, 0, 1, 2, 8], stiffness: 6.0 }],
        stretch_torsions: vec![StretchTorsion { atoms: [2, 3, 4, 5], couplings, lengths, phases: [0.0, 180.0, 30.0] }],
        angle_torsions: vec![AngleTorsion { atoms: [9, 2, 3, 4], couplings: [a, b], angles, phases }],
        torsion_torsions: [Some(9), Some(10), None].map(torsion_torsion).into(),
        surfaces: vec![TorsionSurface { points: [7, 7], reaches: [180.0; 2], energies }],
    }
}

/// The whole model, for the gas phase or for [`CELL`].
pub fn model(is_periodic: bool) -> AmoebaModel {
    let mut neighbors = vec![Vec::new(); POSITIONS.len()];
    for [a, b] in bonds() {
        neighbors[a as usize].push(b);
        neighbors[b as usize].push(a);
    }
    let (splitting, position) = (Splitting { alpha: 0.7, order: 5 }, [2.0, 3.0, 0.0]);
    let polarization = Polarization {
        is_mutual: true,
        classes: 2,
        damping: vec![0.39, 0.2, 0.2, 0.0],
        polar_scales: [0.0, 0.0, 1.0, 1.0],
        intra_scales: [0.0, 0.0, 0.5, 1.0],
        direct_scales: [0.0, 0.8, 1.0, 1.0],
        mutual_scales: [0.9, 1.0, 1.0, 1.0],
        tolerance: 1e-11,
        most_iterations: 100,
        predicts: true,
        near_cutoff: 4.5,
    };
    AmoebaModel {
        share: AtomShare::new(&Communicator::single(), POSITIONS.len()),
        sites: sites(&neighbors),
        neighbors,
        valence: valence(),
        van_der_waals: Some(VanDerWaals {
            classes: 2,
            pairs: vec![[3.6, 0.1], [3.2, 0.04], [3.2, 0.04], [2.8, 0.02]],
            buffers: [0.07, 0.12],
            scales: [0.0, 0.0, 0.7, 1.0],
            cutoff: is_periodic.then_some([4.0, 6.0]),
            has_tail: false,
        }),
        electrostatics: Some(Electrostatics {
            coulomb: UNITS.coulomb,
            cutoff: is_periodic.then_some(6.0),
            ewald: is_periodic.then_some(Ewald { points: [16, 18, 20], permanent: splitting, polarization: splitting }),
            has_permanent: true,
            scales: [0.0, 0.0, 0.4, 0.8],
            polarization: Some(polarization),
        }),
        restraints: vec![Restraint { atom: 13, position, axes: [true, true, false], stiffness: 3.0, radius: 0.5 }],
    }
}

/// The atoms and bonds of a `model`, without any term.
pub fn bare(model: &AmoebaModel) -> AmoebaModel {
    let AmoebaModel { share, sites, neighbors, .. } = model.clone();
    AmoebaModel { share, sites, neighbors, ..AmoebaModel::default() }
}

/// The parts of a `model` that each have the energy of one term alone.
pub fn terms(model: &AmoebaModel) -> Vec<(&'static str, AmoebaModel)> {
    let bare = bare(model);
    macro_rules! bonded {
        ($name:literal, $($field:ident),*) => {
            ($name, AmoebaModel { valence: Valence { $($field: model.valence.$field.clone(),)* ..Valence::default() }, ..bare.clone() })
        };
    }
    let electrostatic = |change: fn(&mut Electrostatics)| {
        let mut term = Electrostatics { has_permanent: false, ..model.electrostatics.clone().unwrap() };
        change(&mut term);
        AmoebaModel { electrostatics: Some(term), ..bare.clone() }
    };
    // Here atom 2 is a neighbour of both ends of the bond, as in a three-membered ring.
    let ring =
        Valence { pi_torsions: vec![PiTorsion { atoms: [6, 2, 0, 1, 2, 8], stiffness: 6.0 }], ..Valence::default() };
    vec![
        bonded!("bond", bonds, bond_series),
        bonded!("angle", angles, angle_series),
        bonded!("stretch_bend", stretch_bends),
        bonded!("urey_bradley", urey_bradleys, urey_bradley_series),
        bonded!("out_of_plane", out_of_plane, out_of_plane_series, is_allinger),
        bonded!("out_of_plane", out_of_plane, out_of_plane_series),
        bonded!("torsion", torsions),
        bonded!("pi_torsion", pi_torsions),
        bonded!("stretch_torsion", stretch_torsions),
        bonded!("angle_torsion", angle_torsions),
        bonded!("torsion_torsion", torsion_torsions, surfaces),
        ("restraint", AmoebaModel { restraints: model.restraints.clone(), ..bare.clone() }),
        ("vdw", AmoebaModel { van_der_waals: model.van_der_waals.clone(), ..bare.clone() }),
        ("multipole", electrostatic(|term| (term.has_permanent, term.polarization) = (true, None))),
        ("polarization", electrostatic(|_| {})),
        ("polarization", electrostatic(|term| term.polarization.iter_mut().for_each(|term| term.is_mutual = false))),
        ("pi_torsion", AmoebaModel { valence: ring, ..bare.clone() }),
    ]
}
