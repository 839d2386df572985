//! Which steps run as CUDA graphs: those of a small system with a mesh, which are many short kernels.

use super::DeviceSystem;
use crate::device::GraphRecorder;
use crate::error::Result;

/// With more atoms than this, an H100 takes longer for a step than its host takes for the launches.
const MOST_ATOMS: usize = 5000;

impl DeviceSystem {
    /// Makes the calls below take effect, if that pays. A whole step must have run before: it has allocated all that
    /// the later steps of a lone block need.
    pub(super) fn allow_graphs(&mut self) -> Result<()> {
        let store = &self.blocks[0].store;
        if self.graphs.is_none() && self.is_alone && store.side_stream.is_some() && store.owned <= MOST_ATOMS {
            self.graphs = GraphRecorder::new(&store.stream)?;
        }
        Ok(())
    }

    /// Gathers the work up to [`Self::launch_graph`] into one launch. The host must not wait for the device meanwhile.
    pub fn capture_graph(&mut self) -> Result<()> {
        self.graphs.iter_mut().try_for_each(|graphs| graphs.capture(&self.blocks[0].store.stream))
    }

    pub fn launch_graph(&mut self) -> Result<()> {
        self.graphs.iter_mut().try_for_each(|graphs| graphs.launch(&self.blocks[0].store.stream))
    }
}
