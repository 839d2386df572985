mod comm;
mod device;
mod domain;
mod error;
mod grid;
mod math;
mod physics;
