//! What a run leaves in its folder.

mod aside;
pub mod atoms;
mod background;
mod case_copy;
pub mod checkpoint;
mod destination;
mod draft;
mod folder;
mod image;
mod inputs;
mod inventory;
mod lease;
mod ledger;
pub mod names;
mod opencfd;
mod previous;
mod raw;
mod record;
mod rest;
mod scales;
mod slots;
mod snapshot;
mod table;
mod texts;
mod traces;
mod writer;
mod xdmf;

pub use aside::write_whole;
pub use destination::{Destination, Earlier};
pub use folder::{Claim, Folder, Rewind, RewindBy};
pub use inputs::checksum_of_input;
pub use inventory::identity;
pub use record::{Record, RecordPosition};
pub use slots::Budget;
pub use snapshot::{Frames, Series};
pub use table::Table;
pub use texts::Texts;
pub use traces::Traces;
pub use writer::{DeviceArrays, Haste, Writer};

/// Our files carry this name, by which a later run tells them from the user's.
pub const PROGRAM: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
