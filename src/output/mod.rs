//! What a run leaves in its folder.

mod aside;
pub mod atoms;
mod background;
mod case_copy;
pub mod checkpoint;
pub mod checksum;
mod draft;
mod folder;
mod image;
mod inventory;
mod lease;
mod ledger;
pub mod names;
mod opencfd;
mod raw;
mod rest;
mod rows;
mod scales;
mod slots;
mod snapshot;
mod table;
mod texts;
mod traces;
mod writer;
mod xdmf;

pub use checkpoint::particles::Mark;
pub use folder::{Destination, Earlier, Folder, Rewind};
pub use inventory::identity;
pub use rows::Rows;
pub use slots::Budget;
pub use snapshot::{CHECKSUM_ATTRIBUTE, FAILURE_ATTRIBUTE, Frames, Series};
pub use table::Table;
pub use texts::Texts;
pub use traces::Traces;
pub use writer::{Haste, Writer};

/// Our files carry this name, by which a later run tells them from the user's.
pub const PROGRAM: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
