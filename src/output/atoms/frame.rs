//! One frame of a dump, and this rank's share of its bytes.

use super::ordered::OrderedWriter;
use super::share::TextShare;
use super::{DumpLength, DumpSettings, DumpStyle, dcd, text, tinker};
use crate::device::host::ThreadTeam;
use crate::error::Result;
use crate::particles::HostAtoms;
use std::sync::Arc;

/// A frame owns what it shows, so that another thread can format it while the steps go on.
pub struct DumpFrame {
    /// The atoms, which must be at their home ranks.
    pub atoms: Arc<HostAtoms>,
    pub step: u64,
    /// The steps taken since the job first started. Unlike `step`, this count is never reset.
    pub steps_made: u64,
    pub time: f64,
    pub dt: f64,
    /// The values of each extra column in turn, one for each of this rank's atoms.
    pub extras: Vec<Vec<f64>>,
}

impl DumpFrame {
    /// The share of this `rank` in the frame, with which the dump reaches this `length`.
    pub(super) fn format(
        &self,
        team: &ThreadTeam,
        rank: usize,
        settings: &DumpSettings,
        length: DumpLength,
    ) -> Result<TextShare> {
        let mut result = Ok(());
        let share = OrderedWriter::format(team, rank, |writer| match &settings.style {
            DumpStyle::Dcd => dcd::write_frame(writer, settings, self, length.atoms),
            DumpStyle::Tinker(labels) => labels.write_frame(writer, &self.atoms, tinker::DIGITS_IN_ARCHIVES),
            _ => result = text::write_frame(writer, settings, self, length),
        });
        result.map(|()| share)
    }
}
