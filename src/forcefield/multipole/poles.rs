//! Point multipoles, and the energy and field of a pair of them in terms of radial functions B_n.

use crate::math::{Real, Vector};
use crate::particles::TENSOR;

/// A multipole, as the operator q + d.grad + Q : grad grad.
#[derive(Clone, Copy)]
pub struct Poles<R> {
    pub charge: R,
    pub dipole: Vector<R>,
    /// Q, in the order of [`TENSOR`].
    pub quadrupole: [R; 6],
}

impl<R: Real> Poles<R> {
    pub const PARTS: usize = 10;

    pub fn from_parts(parts: [R; 10]) -> Self {
        let [charge, x, y, z, quadrupole @ ..] = parts;
        Self { charge, dipole: Vector([x, y, z]), quadrupole }
    }

    pub fn parts(&self) -> [R; 10] {
        let ([x, y, z], [xx, yy, zz, xy, xz, yz]) = (self.dipole.0, self.quadrupole);
        [self.charge, x, y, z, xx, yy, zz, xy, xz, yz]
    }

    /// The product Q v.
    fn times(&self, vector: Vector<R>) -> Vector<R> {
        let [xx, yy, zz, xy, xz, yz] = self.quadrupole;
        Vector([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]].map(Vector)).times(vector)
    }

    /// The double contraction Q : Q'.
    pub fn contracted(&self, other: &Self) -> R {
        let half = |poles: &Self, first: usize| Vector([0, 1, 2].map(|n| poles.quadrupole[first + n]));
        let [diagonal, rest] = [0, 3].map(|first| half(self, first).dot(half(other, first)));
        R::of(2.0).mul_add(rest, diagonal)
    }

    /// The multipole's components along three `axes`, which need not be orthogonal.
    pub fn along(&self, axes: Vector<Vector<R>>) -> Self {
        let quadrupole = TENSOR.map(|[a, b]| axes[a].dot(self.times(axes[b])));
        Self { charge: self.charge, dipole: axes.times(self.dipole), quadrupole }
    }
}

/// The sum of a b over all `pairs` (a, b), with fused multiply-adds.
pub fn products<R: Real>(pairs: impl IntoIterator<Item = (R, R)>) -> R {
    let mut pairs = pairs.into_iter();
    let first = pairs.next().map_or(R::of(0.0), |(a, b)| a * b);
    pairs.fold(first, |sum, (a, b)| a.mul_add(b, sum))
}

/// A multipole as one end of a pair, where r goes from the atom to its neighbour.
#[derive(Clone, Copy)]
pub struct PairEnd<R> {
    poles: Poles<R>,
    r: Vector<R>,
    /// d.r, Q r and r.Q r
    a: R,
    p: Vector<R>,
    b: R,
}

impl<R: Real> PairEnd<R> {
    pub fn new(poles: Poles<R>, r: Vector<R>) -> Self {
        let p = poles.times(r);
        Self { poles, r, a: poles.dipole.dot(r), p, b: p.dot(r) }
    }

    /// The energy of this atom with its neighbour `k`, from the `radial` functions B_0 to B_4.
    pub fn energy(&self, k: &Self, radial: &[R]) -> R {
        let (i, two, [qi, qk]) = (self, R::of(2.0), [self, k].map(|end| end.poles.charge));
        let crossed = k.poles.dipole.dot(i.p) - i.poles.dipole.dot(k.p) + i.poles.contracted(&k.poles);
        let parts = [
            qi * qk,
            qk.mul_add(i.a, (-qi).mul_add(k.a, i.poles.dipole.dot(k.poles.dipole))),
            products([(qi, k.b), (qk, i.b), (-i.a, k.a), (two, crossed)]),
            products([(i.a, k.b), (-k.a, i.b), (R::of(-4.0), i.p.dot(k.p))]),
            i.b * k.b,
        ];
        products(parts.into_iter().zip(radial.iter().copied()))
    }

    /// The field that this end, as the neighbour, has at the atom, from B_1 to B_3.
    pub fn field_of_neighbor(&self, radial: &[R]) -> Vector<R> {
        let along = products([(-self.poles.charge, radial[0]), (self.a, radial[1]), (-self.b, radial[2])]);
        (self.r * along).plus(self.poles.dipole, -radial[0]).plus(self.p, radial[1] + radial[1])
    }

    /// The energy of a `dipole` at the other end in the field of this one, from B_1 to B_3. `side` is 1 if this is the
    /// neighbour, and -1 if it is the atom.
    pub fn energy_of_dipole(&self, side: f64, dipole: Vector<R>, radial: &[R]) -> R {
        let signed = |value: R| if side < 0.0 { -value } else { value };
        let along =
            products([(signed(self.poles.charge), radial[0]), (-self.a, radial[1]), (signed(self.b), radial[2])]);
        products([
            (dipole.dot(self.r), along),
            (dipole.dot(self.poles.dipole), radial[0]),
            (dipole.dot(self.p), -signed(radial[1] + radial[1])),
        ])
    }
}

/// The field at the atom of a neighbour's `dipole` at the offset `r`, from B_1 and B_2.
pub fn field_of_dipole<R: Real>(dipole: Vector<R>, r: Vector<R>, radial: &[R]) -> Vector<R> {
    (r * (dipole.dot(r) * radial[1])).plus(dipole, -radial[0])
}
