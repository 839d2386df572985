//! The cells of the points on walls and planes of symmetry, of which only the inner half holds gas.
//!
//! On a flat face of a rectilinear grid, mirrored ghosts make the fluxes on both sides of such a point mirror each
//! other, and nothing passes the face. Anywhere else mass and energy would leak, and pile up as heat where the gas
//! stands still. So the half cell gets the flux through the face itself, and a closed box conserves both.

use super::conditions::{Condition, Face, WallCondition};
use super::gas::{Components, ENERGY, FlowState, along, dot, smaller};
use super::inviscid::{Flux, centred, euler};
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// Replaces the `gain` of a cell by that of its inner half, if its point lies on a solid part of the `face`.
    /// `inner` is the flux between that point and the next one inside.
    pub(super) fn in_half_cell(&self, face: Face, inner: Components<R>, gain: Components<R>) -> Components<R> {
        let (is_curved, state, area) = (self.grid.is_curved(), self.state_at(0), self.grid.area(self.axis, 0));
        let half_cell = |wall: Option<&WallCondition>| {
            let moves = wall.is_some_and(|wall| !wall.is_at_rest());
            let [x, y, z] = area.times(state.pressure(&self.gas)).dense();
            let through = if moves { euler(&self.gas, &state, area) } else { [R::of(0.0), x, y, z, R::of(0.0)] };
            let [mass, x, y, z, energy] = from_fn(|n| R::of([2.0, -2.0][face.side]) * (through[n] - inner[n]));
            // The face takes the force that would change the velocity that it sets, and the work of that force.
            let force: [R; 3] = from_fn(|a| (-mass).mul_add(state.velocity[a], [x, y, z][a]));
            let normal = self.grid.wall_normal(self.axis, face.side);
            let taken =
                if wall.is_none_or(|wall| wall.slips) { normal.times(normal.dot(force)).dense() } else { force };
            let energy = if moves { energy - dot(state.velocity, taken) } else { energy };
            [mass, x - taken[0], y - taken[1], z - taken[2], energy]
        };
        let on_face = self.grid.choose(face, [0; 3], self.grid.time_before(), |condition| match condition {
            // An isothermal wall sets velocity and temperature, so only the mass needs its half cell.
            Condition::Wall(wall) if wall.is_isothermal() => [&half_cell(Some(wall))[..1], &gain[1..]].concat(),
            Condition::Wall(wall) if is_curved || wall.is_adiabatic_no_slip() || wall.moves_along(self.axis) => {
                half_cell(Some(wall)).into()
            }
            Condition::Symmetry if is_curved => half_cell(None).into(),
            _ => gain.into(),
        });
        let is_here = self.grid.distance(face).less(R::of(0.5));
        from_fn(|n| R::select(is_here, on_face[n], gain[n]))
    }

    /// Replaces the energy part of the `flux` between an adiabatic no-slip wall and the first points off it.
    ///
    /// No gas flows along such a wall, so its points keep whatever the wall-normal fluxes leave there. In an unresolved
    /// boundary layer those fluxes bring mass and energy in the wrong ratio, and conduction is too weak to undo that:
    /// the temperature would run away. So here the mass carries the total enthalpy of its upwind side, and the two
    /// sides mix at the wall-normal speed. In a resolved layer that speed is of second order in the spacing.
    pub(super) fn next_to_adiabatic_walls(&self, mut flux: Components<R>) -> Components<R> {
        let (grid, gas, zero) = (&self.grid, &self.gas, R::of(0.0));
        let applies = |part: &Condition| matches!(part, Condition::Wall(wall) if wall.is_adiabatic_no_slip());
        for face @ Face { axis, side, .. } in grid.flow.faces_with(applies).filter(|face| face.axis == self.axis) {
            // The wall's point is this one at the low face, and the next at the high one.
            let (at_wall, inward) = (side as i32, 1 - 2 * side as i32);
            let (area, [mass, x, y, z, energy]) = (grid.area(axis, at_wall), flux);
            let [first, second] = [1, 2].map(|depth| area.dot(self.state_at(at_wall + inward * depth).velocity).abs());
            let sides = [0, 1].map(|distance| self.state_at(distance));
            let mixing = first.larger(second) * smaller(sides[0].density, sides[1].density);
            let carried = |wall: &WallCondition| {
                // At a sliding wall, the total enthalpy is taken in the wall's frame.
                let frame = (!wall.is_at_rest()).then(|| area.unit().tangential(sides[side].velocity));
                let [below, above] = sides.map(|state| {
                    let velocity = frame.map_or(state.velocity, |frame| from_fn(|a| state.velocity[a] - frame[a]));
                    FlowState { velocity, ..state }.total_enthalpy(gas)
                });
                let enthalpy = mass.mul_add(R::select(mass.less(zero), above, below), mixing * (below - above));
                frame.map_or(enthalpy, |frame| enthalpy + dot(frame, [x, y, z]) - R::of(0.5) * mass * dot(frame, frame))
            };
            let chosen = grid.choose(face, along(axis, at_wall), grid.time_before(), |condition| match condition {
                Condition::Wall(wall) if wall.is_adiabatic_no_slip() => vec![carried(wall)],
                _ => vec![energy],
            });
            let is_here = (grid.distance(face) - R::of(at_wall.into())).abs().less(R::of(0.5));
            flux[ENERGY] = R::select(is_here, chosen[0], energy);
        }
        flux
    }

    /// Reduces the `flux` along a sliding wall near a corner with a wall at rest, as at the lid of a cavity.
    ///
    /// In Taylor's flow round such a corner, the gas in a half cell `d` cells from it has about `1 - 1 / (2 d)` of the
    /// wall's speed. At the full speed, mass would pile up in the corner's point, which nothing can leave.
    pub(super) fn along_sliding_walls(&self, flux: Components<R>) -> Components<R> {
        let (grid, one) = (&self.grid, R::of(1.0));
        let slides = |condition: &Condition| {
            matches!(condition, Condition::Wall(wall)
                if !wall.slips && if grid.is_curved() { !wall.is_at_rest() } else { wall.moves_along(self.axis) })
        };
        let is_resting_wall = |condition: &Condition| matches!(condition, Condition::Wall(wall) if wall.is_at_rest());
        let lids = || grid.flow.faces_with(slides).filter(|face| face.axis != self.axis);
        let ends = || grid.flow.faces_with(is_resting_wall).filter(|face| face.axis == self.axis);
        if lids().next().is_none() || ends().next().is_none() {
            return flux;
        }
        let now = grid.time_before();
        let near_ends = ends().fold(one, |share, face| {
            let cells = (grid.distance(face) + R::of(0.5 - face.side as f64)).abs();
            let ends_at_wall = R::of(0.0).less(grid.signed_match(face, is_resting_wall, now));
            R::select(ends_at_wall, share - share * R::of(0.5) / cells, share)
        });
        let share = lids().fold(one, |share, face| R::select(grid.lies_on(face, slides, now), near_ends, share));
        let (left_behind, velocity) = ((one - share) * flux[0], self.state_at(0).velocity);
        let [x, y, z] = from_fn(|a| flux[1 + a] - left_behind * velocity[a]);
        [share * flux[0], x, y, z, share * flux[ENERGY]]
    }

    /// The heat that central differences of the viscous fluxes let into a cell through an adiabatic face of a curved
    /// grid. `viscous` gives those fluxes by component and distance.
    pub(super) fn leaked_heat(&self, viscous: impl Fn(usize, i32) -> R) -> Option<R> {
        let (grid, radius, zero) = (&self.grid, self.settings().radius(), R::of(0.0));
        let both_sides = |n| centred(radius, |at| viscous(n, at)) + centred(radius, |at| viscous(n, at - 1));
        let faces = grid.flow.faces_with(Condition::is_adiabatic).filter(|face| face.axis == self.axis);
        let leak = |face: Face| {
            let heat = grid.choose(face, [0; 3], grid.time_before(), |condition| match condition {
                Condition::Wall(wall) if !wall.is_at_rest() => {
                    vec![both_sides(ENERGY) - dot(self.state_at(0).velocity, from_fn(|a| both_sides(1 + a)))]
                }
                _ => vec![both_sides(ENERGY)],
            })[0];
            let is_here = grid.lies_on(face, Condition::is_adiabatic, grid.time_before());
            R::select(is_here, if face.side == 0 { -heat } else { heat }, zero)
        };
        faces.filter(|_| grid.is_curved()).map(leak).reduce(R::add)
    }
}
