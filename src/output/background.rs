//! A thread that works on files, one task after another, while the main thread takes steps. It never calls MPI.

use crate::error::{Context, Result};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

pub struct OutputThread(Sender<Box<dyn FnOnce() + Send>>);

/// The result of a task, which may still be under way.
pub struct TaskResult<T> {
    receiver: Receiver<T>,
    received: Option<T>,
}

impl OutputThread {
    pub fn start() -> Result<Self> {
        let (tasks, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let work = move || queue.into_iter().for_each(|task| task());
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

    pub fn wait(self) -> T {
        self.received.unwrap_or_else(|| self.receiver.recv().expect("the output thread runs"))
    }
}
