//! Threads that work on files while the main thread steps.

use crate::comm::{Communicator, as_progress};
use crate::error::{Context, Result};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

/// A thread that runs queued file operations in order, while the main thread steps. It never calls MPI.
pub struct OutputThread(Sender<Box<dyn FnOnce() + Send>>);

/// The result of a task, which may still be under way.
pub struct TaskResult<T> {
    receiver: Receiver<T>,
    received: Option<T>,
}

impl OutputThread {
    pub fn start() -> Result<Self> {
        let (tasks, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let work = move || queue.into_iter().for_each(|task| as_progress(0, task));
        thread::Builder::new().name("output".into()).spawn(work).or_system("cannot start a thread for output")?;
        Ok(Self(tasks))
    }

    pub fn run<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> TaskResult<T> {
        let (result, receiver) = mpsc::channel();
        self.0.send(Box::new(move || drop(result.send(task())))).expect("the output thread runs");
        TaskResult { receiver, received: None }
    }
}

impl<T> TaskResult<T> {
    pub fn is_ready(&mut self) -> bool {
        self.received = self.received.take().or_else(|| self.receiver.try_recv().ok());
        self.received.is_some()
    }

    pub fn wait(self, comm: &Communicator) -> T {
        self.received.or_else(|| comm.wait_for_thread(&self.receiver)).expect("the output thread runs")
    }
}
