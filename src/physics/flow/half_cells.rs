//! The cells of the points on walls and planes of symmetry, of which only the inner half holds gas.
//!
//! On a flat face of a rectilinear grid, mirrored ghosts make the fluxes on both sides of such a point mirror each
//! other, and nothing passes the face. Anywhere else mass and energy would leak, and pile up as heat where the gas
//! stands still. So the half cell gets the flux through the face itself, and a closed box conserves both.

use super::conditions::{Condition, FaceConditions, WallCondition};
use super::gas::{Components, ENERGY, FlowState, along, dot, smaller};
use super::inviscid::{Flux, centred, euler};
use super::stages::Timing;
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// Replaces the `gain` of a cell by that of its inner half, if its point lies on a solid part of the `face`.
    /// `inner` is the flux between that point and the next one inside.
    pub(super) fn in_half_cell(
        &self,
        face: &FaceConditions,
        side: usize,
        inner: Components<R>,
        gain: Components<R>,
    ) -> Components<R> {
        let (is_curved, state, area) = (self.space.is_curved(), self.state_at(0), self.space.area(self.axis, 0));
        let half_cell = |wall: Option<&WallCondition>| {
            let moves = wall.is_some_and(|wall| !wall.is_at_rest());
            let [x, y, z] = area.times(state.pressure(&self.gas)).dense();
            let through = if moves { euler(&self.gas, &state, area) } else { [R::of(0.0), x, y, z, R::of(0.0)] };
            let [mass, x, y, z, energy] =
                from_fn(|n| R::of(if side == 0 { 2.0 } else { -2.0 }) * (through[n] - inner[n]));
            // The face takes the force that would change the velocity that it sets, and the work of that force.
            let force: [R; 3] = from_fn(|a| (-mass).mul_add(state.velocity[a], [x, y, z][a]));
            let normal = self.space.wall_normal(self.axis, side);
            let taken =
                if wall.is_none_or(|wall| wall.slips) { normal.times(normal.dot(force)).dense() } else { force };
            let energy = if moves { energy - dot(state.velocity, taken) } else { energy };
            [mass, x - taken[0], y - taken[1], z - taken[2], energy]
        };
        let on_face = face.choose(&self.space, Timing::read(self.space.point).now, |condition| match condition {
            // An isothermal wall sets velocity and temperature, so only the mass needs its half cell.
            Condition::Wall(wall) if wall.is_isothermal() => [&half_cell(Some(wall))[..1], &gain[1..]].concat(),
            Condition::Wall(wall) if is_curved || wall.is_insulated() || wall.moves_along(self.axis) => {
                half_cell(Some(wall)).into()
            }
            Condition::Symmetry if is_curved => half_cell(None).into(),
            _ => gain.into(),
        });
        let is_here = self.space.distance(self.axis, side).less(R::of(0.5));
        from_fn(|n| R::select(is_here, on_face[n], gain[n]))
    }

    /// Replaces the energy part of the `flux` between an adiabatic no-slip wall and the first points off it.
    ///
    /// No gas flows along such a wall, so its points keep whatever the wall-normal fluxes leave there. Where the
    /// boundary layer is unresolved, those fluxes bring mass and energy in the wrong ratio, and conduction is too weak
    /// to undo that: the temperature would run away. So here the mass carries the total enthalpy of its upwind side,
    /// and the two sides mix at the wall-normal speed. In a resolved layer that speed is of second order in the
    /// spacing.
    pub(super) fn next_to_adiabatic_walls(&self, mut flux: Components<R>) -> Components<R> {
        let (space, gas, zero) = (&self.space, &self.gas, R::of(0.0));
        let is_insulated = |condition: &Condition| matches!(condition, Condition::Wall(wall) if wall.is_insulated());
        for (face, axis, side) in
            space.flow.faces().filter(|&(face, axis, _)| axis == self.axis && face.has(is_insulated))
        {
            // The wall's point is this one at the low face, and the next at the high one.
            let (at_wall, inward) = (side as i32, 1 - 2 * side as i32);
            let (area, [mass, x, y, z, energy]) = (space.area(axis, at_wall), flux);
            let [first, second] = [1, 2].map(|depth| area.dot(self.state_at(at_wall + inward * depth).velocity).abs());
            let sides = [0, 1].map(|distance| self.state_at(distance));
            let mixing = first.larger(second) * smaller(sides[0].density, sides[1].density);
            let carried = |wall: &WallCondition| {
                // At a sliding wall, the total enthalpy is taken in the wall's frame.
                let frame = (!wall.is_at_rest()).then(|| area.unit().flattened(sides[side].velocity));
                let [below, above] = sides.map(|state| {
                    let velocity = frame.map_or(state.velocity, |frame| from_fn(|a| state.velocity[a] - frame[a]));
                    FlowState { velocity, ..state }.total_enthalpy(gas)
                });
                let enthalpy = mass.mul_add(R::select(mass.less(zero), above, below), mixing * (below - above));
                frame.map_or(enthalpy, |frame| enthalpy + dot(frame, [x, y, z]) - R::of(0.5) * mass * dot(frame, frame))
            };
            let now = Timing::read(space.point).now;
            let chosen = face.choose_at(along(axis, at_wall), space, now, |condition| match condition {
                Condition::Wall(wall) if wall.is_insulated() => vec![carried(wall)],
                _ => vec![energy],
            });
            let is_here = (space.distance(axis, side) - R::of(at_wall.into())).abs().less(R::of(0.5));
            flux[ENERGY] = R::select(is_here, chosen[0], energy);
        }
        flux
    }

    /// Reduces the `flux` along a sliding wall near a corner with a wall at rest, as at the lid of a cavity.
    ///
    /// In Taylor's flow round such a corner, the gas in a half cell `d` cells from it has about `1 - 1 / (2 d)` of the
    /// wall's speed. At the full speed, mass would pile up in the corner's point, which nothing can leave.
    pub(super) fn along_scraped_walls(&self, flux: Components<R>) -> Components<R> {
        let (space, one) = (&self.space, R::of(1.0));
        let slides = |condition: &Condition| {
            matches!(condition, Condition::Wall(wall)
                if !wall.slips && if space.is_curved() { !wall.is_at_rest() } else { wall.moves_along(self.axis) })
        };
        let scrapes = |condition: &Condition| matches!(condition, Condition::Wall(wall) if wall.is_at_rest());
        let lids = || space.flow.faces().filter(|&(face, axis, _)| axis != self.axis && face.has(slides));
        let ends = || space.flow.faces().filter(|&(face, axis, _)| axis == self.axis && face.has(scrapes));
        if lids().next().is_none() || ends().next().is_none() {
            return flux;
        }
        let now = Timing::read(space.point).now;
        let near_ends = ends().fold(one, |share, (face, axis, side)| {
            let cells = (space.distance(axis, side) + R::of(0.5 - side as f64)).abs();
            R::select(face.holds(scrapes, space, now, R::of(0.0)), share - share * R::of(0.5) / cells, share)
        });
        let share = lids().fold(one, |share, (face, axis, side)| {
            R::select(face.holds(slides, space, now, space.distance(axis, side)), near_ends, share)
        });
        let (left_behind, velocity) = ((one - share) * flux[0], self.state_at(0).velocity);
        let [x, y, z] = from_fn(|a| flux[1 + a] - left_behind * velocity[a]);
        [share * flux[0], x, y, z, share * flux[ENERGY]]
    }

    /// The heat that central differences of the viscous fluxes let into a cell through an adiabatic face of a curved
    /// grid. `viscous` gives those fluxes by component and distance.
    pub(super) fn leaked_heat(&self, viscous: impl Fn(usize, i32) -> R) -> Option<R> {
        let (space, radius, zero) = (&self.space, self.settings().radius(), R::of(0.0));
        let both_sides = |n| centred(radius, |at| viscous(n, at)) + centred(radius, |at| viscous(n, at - 1));
        let faces =
            space.flow.faces().filter(|&(face, axis, _)| axis == self.axis && face.has(Condition::is_adiabatic));
        let leak = |(face, axis, side): (&FaceConditions, usize, usize)| {
            let heat = face.choose(space, Timing::read(space.point).now, |condition| match condition {
                Condition::Wall(wall) if !wall.is_at_rest() => {
                    vec![both_sides(ENERGY) - dot(self.state_at(0).velocity, from_fn(|a| both_sides(1 + a)))]
                }
                _ => vec![both_sides(ENERGY)],
            })[0];
            let now = Timing::read(space.point).now;
            let is_here = face.holds(Condition::is_adiabatic, space, now, space.distance(axis, side));
            R::select(is_here, if side == 0 { -heat } else { heat }, zero)
        };
        faces.filter(|_| space.is_curved()).map(leak).reduce(R::add)
    }
}
