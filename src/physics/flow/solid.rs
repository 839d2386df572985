//! Walls and planes of symmetry: the state on them, and the ghosts that mirror the flow beyond them.

use super::conditions::{Condition, Face, WallCondition};
use super::faces::BoundaryLine;
use super::gas::{Components, ENERGY, FlowState, Gas, dot};
use super::local_grid::LocalGrid;
use super::reconstruction::minmod;
use super::sparse::{SparseComponent::Value, SparseVector};
use super::stages::Timing;
use crate::grid::GridPoint;
use crate::grid::metrics::SHARP_EDGE;
use crate::math::Real;
use std::array::from_fn;

impl<R: Real, P: GridPoint<Real = R>> LocalGrid<'_, P> {
    /// Whether a point of the face on this `side` of `axis` lies on a [`SHARP_EDGE`].
    pub(super) fn is_sharp_edge(&self, axis: usize, side: usize) -> R::Mask {
        let [on_face, inner] = [0, 1 - 2 * side as i32].map(|distance| self.area(axis, distance).length().value());
        on_face.less(R::of(SHARP_EDGE) * inner)
    }

    /// The unit normal of the face on this `side` of `axis`. A sharp edge has none, and gets 0.
    pub(super) fn wall_normal(&self, axis: usize, side: usize) -> SparseVector<R> {
        let normal = self.area(axis, 0).unit();
        SparseVector(normal.0.map(|part| match part {
            Value(component) => Value(R::select(self.is_sharp_edge(axis, side), R::of(0.0), component)),
            known => known,
        }))
    }
}

impl<R: Real, P: GridPoint<Real = R>> BoundaryLine<'_, P> {
    /// The state on a `wall`, or on a plane of symmetry if there is none.
    pub(super) fn on_solid(&self, wall: Option<&WallCondition>) -> FlowState<R> {
        let (on_face, gas) = (self.state(0), Gas::read(self.grid.point));
        let value = |formula| self.grid.value(formula, [0; 3], self.time());
        let given = wall.map_or([R::of(0.0); 3], |wall| wall.velocity.each_ref().map(value));
        let slips = wall.is_none_or(|wall| wall.slips);
        let velocity = if slips { self.slipping(on_face, given) } else { given };

        // The kinetic energy that the wall takes from the point after a stage becomes heat. This does not apply at the
        // start, which takes no time, nor on an edge where two faces set different velocities in turn.
        let lost: [R; 3] = from_fn(|a| on_face.velocity[a] - velocity[a]);
        let (zero, moves) = (R::of(0.0), wall.is_some_and(|wall| !wall.is_at_rest()));
        let mean_slip = from_fn(|a| R::of(0.5).mul_add(lost[a], velocity[a] - given[a]));
        let heat = R::select(zero.less(Timing::read(self.grid.point).dt), dot(lost, mean_slip), zero);
        let differs =
            |other: &Condition| other.inflow().is_some() || other.is_moving_wall() || moves && other.is_solid();
        let is_on_edge = |face| self.grid.lies_on(face, differs, self.time());
        let heat = self.other_faces().fold(heat, |heat, face| R::select(is_on_edge(face), zero, heat));
        let adiabatic = on_face.temperature + heat / gas.heat_capacity;
        let temperature = match wall.and_then(|wall| wall.temperature.as_ref()).map(value) {
            // Without conduction, a wall's temperature is only that of the gas that it blows in.
            Some(wanted) if slips => R::select(self.outward_normal().dot(given).less(R::of(0.0)), wanted, adiabatic),
            Some(wanted) => wanted,
            None => adiabatic,
        };
        FlowState { density: on_face.density, velocity, temperature }
    }

    /// The velocity of the `state`, with its part across the face replaced by that of the wall's `velocity`.
    fn slipping(&self, state: FlowState<R>, velocity: [R; 3]) -> [R; 3] {
        let normal = self.grid.wall_normal(self.axis, self.side);
        let excess = normal.dot(from_fn(|a| state.velocity[a] - velocity[a]));
        let change = self.along_other_slip_faces(normal).times(-excess).dense();
        // A normal velocity within rounding stays, so that a restart, which sets the faces again, changes no bit.
        let speed = dot(state.velocity, state.velocity).sqrt() + state.sound_speed(&Gas::read(self.grid.point));
        let noise = R::of(16.0 * 0.5f64.powi(R::precision().mantissa_bits() as i32)) * speed;
        from_fn(|a| R::select(excess.abs().less(noise), state.velocity[a], state.velocity[a] + change[a]))
    }

    /// A vector whose part along the unit `normal` is 1, and that lies in all other faces with slip on which the point
    /// lies. So in a corner that is not square, one face does not undo what another has set.
    fn along_other_slip_faces(&self, normal: SparseVector<R>) -> SparseVector<R> {
        let others: Vec<_> = self.other_faces().filter(|face| face.conditions.has(Condition::slips)).collect();
        if !self.grid.is_curved() || others.is_empty() {
            return normal;
        }
        let tiny = R::of(1e-30);
        let without = |vector: [R; 3], other: &[R; 3]| {
            let share = dot(vector, *other) / dot(*other, *other).larger(tiny);
            from_fn(|a| (-share).mul_add(other[a], vector[a]))
        };
        let mut orthogonal: Vec<[R; 3]> = Vec::new();
        for face in others {
            let is_on = self.grid.lies_on(face, Condition::slips, self.time());
            let other = self.grid.area(face.axis, 0).unit().dense().map(|part| R::select(is_on, part, R::of(0.0)));
            orthogonal.push(orthogonal.iter().fold(other, without));
        }
        let direction = orthogonal.iter().fold(normal.dense(), without);
        SparseVector::of(direction).times(R::of(1.0) / normal.dot(direction).larger(tiny))
    }

    fn other_faces(&self) -> impl Iterator<Item = Face<'_>> {
        self.grid.flow.faces_with(|_| true).filter(|face| face.axis != self.axis)
    }

    /// The state of the ghost `beyond` points outside a face with slip, through which gas passes if it `blows`.
    pub(super) fn slip_ghost(&self, beyond: i32, blows: bool) -> FlowState<R> {
        let normal = self.grid.wall_normal(self.axis, self.side);
        let mut image = self.state(beyond);
        if self.grid.is_curved() {
            image = FlowState::select(self.is_flat_and_square(), image, self.continued(image, beyond, normal));
        }
        let mirrored = SparseVector::of(normal.mirrored(image.velocity));
        let blown = R::of(2.0) * normal.dot(self.state(0).velocity);
        FlowState { velocity: if blows { normal.mul_add(blown, mirrored) } else { mirrored }.dense(), ..image }
    }

    /// Whether the face is flat and the grid's lines meet it at right angles, as far as its metrics show.
    fn is_flat_and_square(&self) -> R::Mask {
        let [on_face, inner] = [0, 1].map(|depth| self.grid.area(self.axis, self.offset(depth)[self.axis]));
        let change = from_fn(|a| inner.dense()[a] - on_face.dense()[a]);
        let others = self.grid.flow.axes().filter(|&axis| axis != self.axis);
        let cosines = others.map(|axis| on_face.unit().dot(self.grid.area(axis, 0).unit().dense()));
        let bend = dot(change, change) / on_face.dot(on_face.dense());
        cosines.fold(bend, |sum, cosine| cosine.mul_add(cosine, sum)).less(R::of(1e-10))
    }

    /// The mirror `image` of a ghost, corrected for the flow's slope at the face: `image - 2 beyond slope`.
    ///
    /// Pressure and speed have a slope at a curved wall, or along a line that meets a wall at a slant. A mere mirror
    /// would put a kink there, and be of first order. The slope is limited, so that a shock is only mirrored.
    fn continued(&self, image: FlowState<R>, beyond: i32, normal: SparseVector<R>) -> FlowState<R> {
        let gas = Gas::read(self.grid.point);
        let slope: Components<R> = from_fn(|field| {
            let [on_face, first, second] = [0, 1, 2].map(|depth| self.state(depth).primitives(&gas)[field]);
            let (near, far) = (first - on_face, second - first);
            minmod(R::of(1.5).mul_add(near, R::of(-0.5) * far), R::of(2.0) * minmod(near, far))
        });
        let [u, v, w] = normal.tangential([slope[1], slope[2], slope[3]]);
        let (slope, image) = ([slope[0], u, v, w, slope[ENERGY]], image.primitives(&gas));
        let continued = from_fn(|field| {
            let value = R::of(-2.0 * f64::from(beyond)).mul_add(slope[field], image[field]);
            if let 0 | ENERGY = field { value.larger(R::of(0.5) * image[field]) } else { value }
        });
        FlowState::from_primitives(continued, &gas)
    }

    /// The state of the ghost `beyond` points outside a no-slip wall.
    pub(super) fn no_slip_ghost(&self, beyond: i32, is_isothermal: bool) -> FlowState<R> {
        let (on_face, image) = (self.state(0), self.state(beyond));
        let velocity = from_fn(|a| on_face.velocity[a].mul_add(R::of(2.0), -image.velocity[a]));
        // ln T is odd about an isothermal wall, so T stays positive. The pressure is even.
        let ratio = if is_isothermal { on_face.temperature / image.temperature } else { R::of(1.0) };
        let factor = ratio * ratio;
        FlowState { density: image.density / factor, velocity, temperature: image.temperature * factor }
    }
}
