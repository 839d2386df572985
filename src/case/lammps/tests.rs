//! Scripts that need no run.
