//! What a run leaves in its folder.

mod aside;
mod case_copy;
mod folder;
mod scales;
mod series;
mod snapshot;
mod xdmf;

pub use folder::{Destination, Folder};
pub use series::Series;
pub use snapshot::Snapshots;

/// Our files carry this name, by which a later run tells them from the user's.
pub const PROGRAM: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
