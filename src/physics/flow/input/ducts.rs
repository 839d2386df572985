//! Finds the axes along which a flow is a subsonic duct, whose ends need their own treatment.

use crate::domain::{Global, Region};
use crate::error::Result;
use crate::input::document::require;
use crate::input::mesh::MappedGrid;
use crate::math::formula::{AXES, Formula};
use crate::physics::flow::{Condition, FaceConditions, FlowSettings, PrescribedState, ThermalValue};
use ndarray::Array3;

/// An inflow is sampled on at most this many lines of its face, and at these times: the second is past any ramp.
const MOST_LINES: usize = 32;
const TIMES: [f64; 2] = [0.0, 1e6];

/// Whether gas flows along `axis` between solid or periodic faces, some of which are walls without slip, can leave at
/// one end, and enters nowhere at the speed of sound. Under a supersonic stream the subsonic part of a boundary layer has
/// the pressure of that stream, so there the inflow must set it.
pub fn is_subsonic_duct(settings: &FlowSettings, grid: MappedGrid, axis: usize) -> Result<bool> {
    let sides = || (0..3).filter(|&other| other != axis).flat_map(|other| settings.conditions(other));
    let is_exit = |condition: &Condition| !condition.is_solid() && condition.inflow().is_none();
    let has_friction = sides().all(Condition::is_solid) && sides().any(|condition| !condition.slips());
    if !(has_friction && settings.conditions(axis).any(is_exit)) {
        return Ok(false);
    }
    let mut inflows = settings.conditions(axis).filter_map(Condition::inflow).peekable();
    if let Some(first) = inflows.peek().copied().filter(|_| inflows.all(is_at_rest)) {
        let PrescribedState::Formulas { heat: ThermalValue::Pressure(p), .. } = first else { return Ok(false) };
        let advice = "this inflow holds the gas at rest, so its pressure drives no flow; give it the velocity \
                      of the wanted mass flux, and the pressure will follow";
        return require(p.as_constant().is_none(), &format!("boundary.{}", AXES[axis]), advice).map(|()| false);
    }
    let points = grid.geometry.points;
    let across = if axis == 2 { 1 } else { 2 };
    for (side, face) in settings.faces[axis].iter().flatten().enumerate() {
        let layer = (side * (points[axis] - 1)) as i64;
        let plane = Region::sized([0; 3], points).along(axis, layer, layer + 1);
        for line in (0..points[across] as i64).step_by(points[across].div_ceil(MOST_LINES)) {
            if is_supersonic(settings, grid, face, &plane.along(across, line, line + 1))? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn is_at_rest(given: &PrescribedState) -> bool {
    matches!(given, PrescribedState::Formulas { velocity, .. } if velocity.iter().all(|part| part.as_constant() == Some(0.0)))
}

/// Whether an inflow of the `face` is given the speed of sound or more at a point of this `line`.
fn is_supersonic(flow: &FlowSettings, grid: MappedGrid, face: &FaceConditions, line: &Region<Global>) -> Result<bool> {
    let (places, mach) = (grid.coordinates(line)?, flow.mach.0);
    let layer: Option<Array3<_>> = flow.profile.as_ref().map(|profile| profile.on(grid, line)).transpose()?;
    let reaches_sound_speed = |((k, j, i), time): ((usize, usize, usize), f64)| {
        let place = places.each_ref().map(|along| along[[k, j, i]]);
        let index = [(0, i), (1, j), (2, k)].map(|(axis, n)| line.start[axis] as f64 + n as f64);
        let variables = [&place[..], &[time], &index].concat();
        let value = |formula: &Formula| formula.over(&|number| variables[number]);
        let part = face.parts.iter().find(|(place, _)| value(place).abs() > 0.0);
        let (velocity, temperature) = match part.map_or(&face.rest, |(_, condition)| condition).inflow() {
            None => return false,
            Some(PrescribedState::Profile) => {
                let [_, u, v, w, temperature] = layer.as_ref().expect("the face has asked for it")[[k, j, i]];
                ([u, v, w], temperature)
            }
            Some(PrescribedState::Formulas { density, velocity, heat }) => {
                let temperature = match heat {
                    ThermalValue::Temperature(temperature) => value(temperature),
                    ThermalValue::Pressure(pressure) => flow.gamma.0 * mach * mach * value(pressure) / value(density),
                };
                (velocity.each_ref().map(value), temperature)
            }
        };
        velocity.iter().map(|part| (part * mach).powi(2)).sum::<f64>() >= temperature
    };
    let mut samples = ndarray::indices(line.shape()).into_iter().flat_map(|index| TIMES.map(|time| (index, time)));
    Ok(samples.any(reaches_sound_speed))
}
