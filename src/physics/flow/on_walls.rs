//! Friction, pressure and heat flux on no-slip walls, from one-sided differences of second order. They are 0 elsewhere.

use super::gas::{Gas, along, dot, weighted};
use super::space::Space;
use super::sparse::Sparse;
use super::stages::Timing;
use super::viscous::Gradients;
use crate::grid::Point;
use crate::math::Real;
use std::array::from_fn;

/// Like the central differences, it does not see the shortest wave.
const ONE_SIDED: [f64; 4] = [-1.0, 0.5, 1.0, -0.5];

pub const NAMES: [&str; 6] =
    ["wall_friction", "wall_heat_flux", "wall_pressure", "wall_friction_x", "wall_friction_y", "wall_friction_z"];

/// In the order of the [`NAMES`], for the state that lasts.
pub fn values<R: Real>(space: &Space<impl Point<Real = R>>) -> [R; 6] {
    let walls = space.flow.faces().filter(|(face, ..)| face.has_wall());
    walls.fold([R::of(0.0); 6], |elsewhere, (face, axis, side)| {
        let is_here = face.is_wall((space, Timing::read(space.point).time), space.distance(axis, side));
        let own = on_face(space, axis, 1 - 2 * side as i32);
        from_fn(|n| R::select(is_here, own[n], elsewhere[n]))
    })
}

fn on_face<R: Real>(space: &Space<impl Point<Real = R>>, axis: usize, inward: i32) -> [R; 6] {
    let (point, gas, area) = (space.point, Gas::read(space.point), space.area(axis, 0));
    let inner = |at: &dyn Fn([i32; 3]) -> R| {
        weighted((0..).zip(ONE_SIDED).map(|(n, weight)| (weight, at(along(axis, inward * n)))))
    };
    // The stored metrics are those of central differences, so the coordinates are differenced in the same way.
    let advance = match space.flow.geometry.is_mapped {
        true => area.dot(from_fn(|a| inner(&|offset| space.coordinates(offset)[a]))) * space.inverse_volume(axis, 0),
        false => R::of(inward.into()),
    };
    let own_slope = |field, own| (own == axis).then(|| inner(&|offset| point.load(field, offset)) / advance);
    let gradients = Gradients::with(space, 0, own_slope);
    let (normal, sign) = (area.unit(), R::of(inward.into()));
    let traction @ [x, y, z] = normal.flattened(from_fn(|i| sign * normal.dot(from_fn(|j| gradients.stress(i, j)))));
    let heat = sign * normal.dot(from_fn(|a| gradients.conduction(&gas, a)));

    let downstream = usize::from(axis == 0);
    let friction = if space.is_curved() && space.flow.geometry.active()[downstream] {
        // Across a period the coordinates jump, but the faces do not.
        let others = [1, 2].map(|turn| (downstream + turn) % 3);
        let [b, c] = others.map(|own| match space.flow.geometry.active()[own] {
            true => space.area(own, 0).dense(),
            false => Sparse::axis(own).dense(),
        });
        let line: [R; 3] = from_fn(|a| b[(a + 1) % 3] * c[(a + 2) % 3] - b[(a + 2) % 3] * c[(a + 1) % 3]);
        let size = dot(line, line).sqrt();
        dot(line, traction) / R::select(space.area(downstream, 0).dot(line).less(R::of(0.0)), -size, size)
    } else {
        traction[downstream]
    };
    [friction, heat, gradients.state.pressure(&gas), x, y, z]
}
