//! A thread that does file work, in order, while the main one steps. It never calls MPI.

use crate::error::{Context, Result};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

pub struct Background(Sender<Box<dyn FnOnce() + Send>>);

/// The result of a task.
pub struct Promise<T> {
    coming: Receiver<T>,
    kept: Option<T>,
}

impl Background {
    pub fn start() -> Result<Self> {
        let (tasks, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let work = move || queue.into_iter().for_each(|task| task());
        thread::Builder::new().name("output".into()).spawn(work).or_system("cannot start a thread for output")?;
        Ok(Self(tasks))
    }

    pub fn run<T: Send + 'static>(&self, task: impl FnOnce() -> T + Send + 'static) -> Promise<T> {
        let (result, coming) = mpsc::channel();
        self.0.send(Box::new(move || drop(result.send(task())))).expect("the output thread runs");
        Promise { coming, kept: None }
    }
}

impl<T> Promise<T> {
    pub fn is_kept(&mut self) -> bool {
        self.kept = self.kept.take().or_else(|| self.coming.try_recv().ok());
        self.kept.is_some()
    }

    pub fn wait(self) -> T {
        self.kept.unwrap_or_else(|| self.coming.recv().expect("the output thread runs"))
    }
}
