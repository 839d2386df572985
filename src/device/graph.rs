//! CUDA graphs, for sequences of kernels that are so short that the host cannot launch them as fast as they run.
//!
//! The kernels' arguments change from one time to the next, so a sequence is captured anew each time. An executable
//! graph of the same shape is then updated and launched, which costs the host about half as much as the launches would.

use super::{Gpu, Stream, driver_version, timeline};
use crate::error::Result;
use cudarc::driver::sys::{self, CUresult};
use std::ptr::null_mut;
use std::sync::Arc;

/// More shapes than the steps of a run have.
const MOST_GRAPHS: usize = 16;

pub struct GraphRecorder {
    gpu: Arc<Gpu>,
    /// The executable graphs, each with its number of nodes.
    graphs: Vec<(usize, sys::CUgraphExec)>,
    is_capturing: bool,
}

impl GraphRecorder {
    /// There is none for a CPU, or for a driver that cannot capture early launches.
    pub fn new(stream: &Stream) -> Result<Option<Self>> {
        let Some(gpu) = stream.gpu() else { return Ok(None) };
        Ok((driver_version()? >= (12, 3)).then(|| Self { gpu: gpu.clone(), graphs: Vec::new(), is_capturing: false }))
    }

    /// Holds back the work that is queued on `stream`, and on streams that branch off from it and join it again.
    /// Until [`Self::launch`], nothing may wait for the GPU or free its memory.
    pub fn capture(&mut self, stream: &Stream) -> Result<()> {
        // A timeline times each kernel.
        self.is_capturing = !timeline::is_recording();
        if !self.is_capturing {
            return Ok(());
        }
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is alive.
        stream.call("capturing a graph", |stream| unsafe { sys::cuStreamBeginCapture_v2(stream, mode) }.result())
    }

    /// Queues the work that has been captured, if any.
    pub fn launch(&mut self, stream: &Stream) -> Result<()> {
        if !std::mem::take(&mut self.is_capturing) {
            return Ok(());
        }
        // SAFETY: each call writes only the variables that it is given, and gets handles that are alive.
        stream.call("launching a graph", |stream| unsafe {
            let (mut captured, mut nodes, mut outcome) = (null_mut(), 0, std::mem::zeroed());
            sys::cuStreamEndCapture(stream, &mut captured).result()?;
            sys::cuGraphGetNodes(captured, null_mut(), &mut nodes).result()?;
            let mut alike = self.graphs.iter().filter(|&&(count, _)| count == nodes).map(|&(_, graph)| graph);
            let updated =
                alike.find(|&graph| sys::cuGraphExecUpdate_v2(graph, captured, &mut outcome) == CUresult::CUDA_SUCCESS);
            let mut graph = updated.unwrap_or(null_mut());
            if graph.is_null() {
                sys::cuGraphInstantiateWithFlags(&mut graph, captured, 0).result()?;
                self.graphs.push((nodes, graph));
                if self.graphs.len() > MOST_GRAPHS {
                    sys::cuGraphExecDestroy(self.graphs.remove(0).1).result()?;
                }
            }
            sys::cuGraphDestroy(captured).result()?;
            sys::cuGraphLaunch(graph, stream).result()
        })
    }
}

impl Drop for GraphRecorder {
    fn drop(&mut self) {
        for &(_, graph) in self.graphs.iter().filter(|_| self.gpu.bind().is_ok()) {
            // SAFETY: each graph is destroyed once; the driver lets its launches finish.
            let _ = unsafe { sys::cuGraphExecDestroy(graph) };
        }
    }
}
