//! The output folder and its lock, the record of the files that a run has written, and the writers of tables,
//! snapshots, dumps and checkpoints.

mod atomic_write;
pub mod atoms;
mod background;
mod buffers;
mod case_copy;
pub mod checkpoint;
mod commit_queue;
mod destination;
mod draft;
mod folder;
mod inputs;
mod inventory;
mod lock;
pub mod names;
mod opencfd;
mod previous;
mod raw;
mod record;
mod snapshot;
mod table;
mod template;
mod texts;
mod throttle;
mod traces;
mod watch;
mod writer;
mod xdmf;

pub use atomic_write::write_whole;
pub use buffers::BufferBudget;
pub use destination::{Destination, EarlierResults};
pub use folder::{Folder, FolderClaim, Rewind, RewindBy};
pub use inputs::checksum_of_input;
pub use inventory::{identity, text_of};
pub use record::{FileRecord, RecordPosition};
pub use snapshot::{FrameFormat, SeriesKind};
pub use table::CsvTable;
pub use texts::TextFiles;
pub use traces::Traces;
pub use watch::FolderWatch;
pub use writer::{ArraySelection, ArrayWriter};

/// The files of a run carry this name, by which a later run tells them from the user's.
pub const PROGRAM: &str = env!("CARGO_PKG_NAME");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
