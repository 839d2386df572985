//! Named numbers, such as the columns of the series, that come from reducing terms over the grid.

use super::Equations;
use crate::error::{Error, Result, suggestion};
use crate::grid::{Fields, GridGeometry, Reducer, SummedPower, TermStatistics, TracedPass};

/// What is reported of one term.
pub enum Report {
    /// `<name>_min`, `<name>_rms` and `<name>_max`.
    Range(&'static str),
    /// The integral over the box.
    Integral(&'static str),
}

/// Computes one value per name from the reductions of the terms.
pub(super) type Finish = dyn Fn(&[TermStatistics]) -> Vec<f64>;

pub struct Diagnostics {
    pub(super) terms: TracedPass,
    pub(super) moments: Vec<SummedPower>,
    pub(super) names: Vec<String>,
    /// The number of leading values that [`Self::check`] requires to be finite.
    pub(super) checked: usize,
    pub(super) finish: Box<Finish>,
}

impl Diagnostics {
    /// The columns of a series. `reports` has one entry per output of `terms`.
    pub(super) fn new(geometry: &GridGeometry, terms: TracedPass, reports: Vec<Report>) -> Self {
        let range = |name: &str| ["min", "rms", "max"].map(|kind| format!("{name}_{kind}")).to_vec();
        let columns = |report: &Report| match report {
            Report::Range(name) => (range(name), SummedPower::Square),
            Report::Integral(name) => (vec![name.to_string()], SummedPower::Value),
        };
        let (points, cell_volume) = (geometry.count() as f64, geometry.cell_volume());
        let values = move |(report, &TermStatistics { min, max, sum }): (&Report, &TermStatistics)| match report {
            Report::Range(_) => vec![min, (sum / points).sqrt(), max],
            Report::Integral(_) => vec![sum * cell_volume],
        };
        let (names, moments): (Vec<Vec<_>>, _) = reports.iter().map(columns).unzip();
        let finish = move |all: &[TermStatistics]| reports.iter().zip(all).flat_map(values).collect();
        Self { terms, moments, names: names.concat(), checked: usize::MAX, finish: Box::new(finish) }
    }

    /// `min`, `max`, `sum`, `rms` and `rms_exp` of the [quantity](Equations::quantity) with this `name`.
    pub fn of_quantity(equations: &dyn Equations, name: &str, fields: &Fields) -> Result<Self> {
        let mut lookup = Ok(());
        let terms = TracedPass::new(fields.shape.precision, |point| {
            let values = equations.quantity(name, point).map_err(|error| lookup = Err(error));
            values.map_or(Vec::new(), |[size, exp_squared]| vec![size, size, exp_squared])
        });
        let points = fields.geometry.count() as f64;
        let moments = vec![SummedPower::Value, SummedPower::Square, SummedPower::Value];
        let finish = move |all: &[TermStatistics]| {
            vec![all[0].min, all[0].max, all[0].sum, (all[1].sum / points).sqrt(), (all[2].sum / points).sqrt()]
        };
        let names = ["min", "max", "sum", "rms", "rms_exp"].map(String::from).into();
        lookup.map(|()| Self { terms, moments, names, checked: 0, finish: Box::new(finish) })
    }

    pub fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    /// Every rank calls this.
    pub fn reducer(&self, fields: &Fields) -> Result<Reducer> {
        Reducer::new(fields, self.terms.clone(), self.moments.clone())
    }

    /// Fails if one of the `values` is not finite, as a sum of squares may overflow before the fields do.
    pub fn check(&self, values: &[f64], step: u64) -> Result<()> {
        let mut checked = self.names.iter().zip(values).take(self.checked);
        let Some((name, value)) = checked.find(|(_, value)| !value.is_finite()) else { return Ok(()) };
        let advice = "try shorter steps, more diffusion or more points";
        Err(Error::solution(format!("step {step}: {name} is {value}, so the solution has blown up; {advice}")))
    }

    /// One value per name, from what the reducer found.
    pub fn values(&self, statistics: &[TermStatistics]) -> Vec<f64> {
        (self.finish)(statistics)
    }
}

/// Looks a `name` up among the `known` quantities. An error calls them `what`.
pub fn find_quantity<T>(name: &str, known: impl IntoIterator<Item = (impl AsRef<str>, T)>, what: &str) -> Result<T> {
    let known: Vec<_> = known.into_iter().collect();
    let nearest = suggestion(name, known.iter().map(|(known, _)| known.as_ref()));
    let found = known.into_iter().find_map(|(known, quantity)| (known.as_ref() == name).then_some(quantity));
    found.ok_or_else(|| Error::input(format!("this case has no {what} `{name}`{nearest}")))
}
