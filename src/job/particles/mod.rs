//! What all jobs of particles have in common: the step loop, the search for a checkpoint, and the summary.

mod driver;
mod energy;
mod plan;
mod resume;
mod summary;

pub use driver::{Account, Course, Driver};
pub use energy::{Baseline, Energy};
pub use plan::{Estimate, Plan};
pub use resume::{Past, Start, State, Trajectory};
pub use summary::{Subject, Summary, log_failed_state, log_layout, log_opening};

use crate::particles::{Arithmetic, Lists, Settings, Units};

/// Those of plain steps from a fresh start.
pub fn settings(units: Units, arithmetic: Arithmetic, dt: f64, lists: Lists) -> Settings {
    Settings {
        units,
        arithmetic,
        dt,
        lists,
        step: 0,
        ramp: [0; 2],
        resumed: None,
        first_cell: None,
        minimizing: false,
        inner_steps: 1,
        monte_carlo: None,
    }
}
