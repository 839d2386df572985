//! The case that each count of ranks runs.

use super::Mode;
use crate::case::{Case, Input, Source};
use crate::domain::{Arrangement, Counts};
use crate::error::{Error, Result};
use toml::{Table, Value};

/// The resolved case without what a trial has no use for: its output, and its cuts among one number of ranks.
fn timed_part(case: &Case) -> Table {
    let mut table: Table = case.resolved().parse().expect("a resolved case is TOML");
    table["output"] = toml::toml! { series = false snapshots = false checkpoints = false }.into();
    table["grid"].as_table_mut().expect("a case has a grid").remove("ranks");
    table["time"].as_table_mut().expect("a case has a step").retain(|key, _| key != "first_step");
    table
}

/// The name and the text of what a study times.
pub fn subject(input: &Input) -> (String, String) {
    match input {
        Input::Grid(case) => (case.name.clone(), timed_part(case).to_string()),
        Input::Particles(script) => (script.name.clone(), script.resolved()),
        Input::Amoeba(recipe) => (recipe.name.clone(), recipe.text()),
    }
}

/// The text of the case for `ranks`, which is known to be valid and to have points enough.
/// A trial of particles makes its own copies of the system.
pub fn case_for(input: &Input, mode: Mode, ranks: usize) -> Result<String> {
    if let Input::Amoeba(recipe) = input {
        let setup = recipe.sample().0.load()?;
        if setup.method.is_none() || (mode == Mode::Weak && setup.geometry.cell.is_none()) {
            return Err(Error::input("a study needs a [time], and a weak one a cell to replicate"));
        }
    }
    let Input::Grid(case) = input else { return Ok(subject(input).1) };
    let mut table = timed_part(case);
    if mode == Mode::Weak && ranks > 1 {
        if let Some(key) = case.array_keys().first() {
            return Err(Error::input(format!(
                "a weak study grows the grid, so {key} needs formulas in place of arrays"
            )));
        }
        // The spacing stays, and so the step stays stable.
        let can_grow = [0, 1, 2]
            .map(|axis| case.geometry.active()[axis] && case.mesh.as_ref().is_none_or(|mesh| mesh.can_grow(axis)));
        if can_grow == [false; 3] {
            return Err(Error::input(
                "a weak study grows the grid, so it needs an axis that is neither stretched nor curved",
            ));
        }
        let points = grown(case.geometry.points, can_grow, ranks).map(|length| length as i64);
        table["grid"]["points"] = Value::from(points[..case.geometry.dimensions].to_vec());
    }
    let text = table.to_string();
    let case = Case::new(Source::text(&case.name, &text), &[])?;
    let load = case.physics.shape(case.precision).load(&case.geometry);
    Arrangement::usual(&load, &Counts::uniform(ranks, 1, 1), case.ranks)?;
    Ok(text)
}

/// One rank's grid times `ranks`, whose prime factors go to z, y and x in turn, the largest first.
pub fn grown(mut points: [usize; 3], can_grow: [bool; 3], ranks: usize) -> [usize; 3] {
    let axes: Vec<_> = (0..3).rev().filter(|&axis| can_grow[axis]).collect();
    for (factor, &axis) in prime_factors(ranks).into_iter().rev().zip(axes.iter().cycle()) {
        points[axis] *= factor;
    }
    points
}

fn prime_factors(mut number: usize) -> Vec<usize> {
    let (mut factors, mut candidate) = (Vec::new(), 2);
    while number > 1 {
        if number.is_multiple_of(candidate) {
            factors.push(candidate);
            number /= candidate;
        } else {
            candidate += 1;
        }
    }
    factors
}

#[cfg(test)]
mod tests {
    use super::grown;

    #[test]
    fn z_y_and_x_grow_in_turn() {
        let expected = [(1, [8, 9, 10]), (2, [8, 9, 20]), (4, [8, 18, 20]), (8, [16, 18, 20]), (16, [16, 18, 40])];
        for (ranks, points) in expected.into_iter().chain([(6, [8, 18, 30]), (7, [8, 9, 70])]) {
            assert_eq!(grown([8, 9, 10], [true; 3], ranks), points);
        }
    }

    #[test]
    fn each_rank_keeps_its_points_and_absent_axes_stay_absent() {
        for (points, ranks) in [[5, 1, 1], [5, 7, 1], [5, 1, 7], [3, 5, 7]].into_iter().zip([12, 360, 97, 4096]) {
            let all = grown(points, points.map(|length| length > 1), ranks);
            assert_eq!(all.iter().product::<usize>(), ranks * points.iter().product::<usize>());
            assert_eq!(all.map(|length| length > 1), points.map(|length| length > 1));
        }
    }
}
