//! Friction, pressure and heat flux on walls, from one-sided differences of second order, and the forces that they add
//! up to. All are 0 at points that lie on no wall.

use super::conditions::{Condition, Face};
use super::gas::{Gas, along, dot, weighted};
use super::local_grid::LocalGrid;
use super::sparse::SparseVector;
use super::viscous::Gradients;
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

/// The weights of the one-sided first derivative. Like a central difference, it gives 0 for the shortest wave.
const ONE_SIDED: [f64; 4] = [-1.0, 0.5, 1.0, -0.5];

pub const NAMES: [&str; 6] =
    ["wall_friction", "wall_heat_flux", "wall_pressure", "wall_friction_x", "wall_friction_y", "wall_friction_z"];

/// The columns of the series: the force of the gas on all walls, and its two parts.
pub const FORCES: [[&str; 3]; 3] = [
    ["force_x", "force_y", "force_z"],
    ["pressure_force_x", "pressure_force_y", "pressure_force_z"],
    ["friction_force_x", "friction_force_y", "friction_force_z"],
];

/// The wall quantities of the state at the end of a step, in the order of [`NAMES`].
pub fn values<R: Real>(grid: &LocalGrid<impl GridPoint<Real = R>>) -> [R; 6] {
    grid.flow.faces_with(Condition::is_wall).fold([R::of(0.0); 6], |elsewhere, face| {
        let is_here = grid.lies_on(face, Condition::is_wall, grid.time_after());
        let on_wall = on_face(grid, face);
        from_fn(|n| R::select(is_here, on_wall[n], elsewhere[n]))
    })
}

/// The [`FORCES`] on the walls of the point's cell, per volume of that cell.
pub fn forces<R: Real>(grid: &LocalGrid<impl GridPoint<Real = R>>) -> [R; 9] {
    grid.flow.faces_with(Condition::is_wall).fold([R::of(0.0); 9], |sum, face @ Face { axis, side, .. }| {
        let is_here = grid.lies_on(face, Condition::is_wall, grid.time_after());
        let [_, _, pressure, x, y, z] = on_face(grid, face);
        // The cell of a point on a wall is half a cell.
        let area = grid.area(axis, 0).times(R::of(2.0) * grid.inverse_volume(axis, 0));
        let pressure_force = area.times(if side == 0 { -pressure } else { pressure }).dense();
        let friction_force = [x, y, z].map(|stress| stress * area.length().value());
        let on_wall = [from_fn(|a| pressure_force[a] + friction_force[a]), pressure_force, friction_force];
        from_fn(|n| R::select(is_here, sum[n] + on_wall[n / 3][n % 3], sum[n]))
    })
}

fn on_face<R: Real>(grid: &LocalGrid<impl GridPoint<Real = R>>, Face { axis, side, .. }: Face) -> [R; 6] {
    let inward = 1 - 2 * side as i32;
    let (point, gas, area) = (grid.point, Gas::read(grid.point), grid.area(axis, 0));
    let inner = |at: &dyn Fn([i32; 3]) -> R| {
        weighted((0..).zip(ONE_SIDED).map(|(n, weight)| (weight, at(along(axis, inward * n)))))
    };
    // The stored metrics are those of central differences, so the coordinates are differenced in the same way.
    let advance = match grid.flow.geometry.is_mapped {
        true => area.dot(from_fn(|a| inner(&|offset| grid.coordinates(offset)[a]))) * grid.inverse_volume(axis, 0),
        false => R::of(inward.into()),
    };
    let normal_slope =
        |field, along_axis| (along_axis == axis).then(|| inner(&|offset| point.load(field, offset)) / advance);
    let gradients = Gradients::with(grid, 0, &normal_slope);
    let (normal, sign) = (area.unit(), R::of(inward.into()));
    let traction @ [x, y, z] = normal.tangential(from_fn(|i| sign * normal.dot(from_fn(|j| gradients.stress(i, j)))));
    let heat = sign * normal.dot(from_fn(|a| gradients.conduction(&gas, a)));

    let downstream = usize::from(axis == 0);
    let friction = if grid.is_curved() && grid.flow.geometry.active()[downstream] {
        // Across a period the coordinates jump, but the faces do not.
        let others = [1, 2].map(|turn| (downstream + turn) % 3);
        let [b, c] = others.map(|other| match grid.flow.geometry.active()[other] {
            true => grid.area(other, 0).dense(),
            false => SparseVector::axis(other).dense(),
        });
        let line: [R; 3] = from_fn(|a| b[(a + 1) % 3] * c[(a + 2) % 3] - b[(a + 2) % 3] * c[(a + 1) % 3]);
        let size = dot(line, line).sqrt();
        dot(line, traction) / R::select(grid.area(downstream, 0).dot(line).less(R::of(0.0)), -size, size)
    } else {
        traction[downstream]
    };
    // A sharp edge has no normal to take differences along.
    let [friction, heat, x, y, z] =
        [friction, heat, x, y, z].map(|value| R::select(grid.is_sharp_edge(axis, side), R::of(0.0), value));
    [friction, heat, gradients.state.pressure(&gas), x, y, z]
}
