//! Traced arithmetic: the graph, the tracer, its derivatives, and the CPU's interpreter.

pub mod gradient;
pub mod graph;
pub mod interpreter;
pub mod trace;
