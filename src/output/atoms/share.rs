//! Brings each rank's share of a text into its file: at the share's own offsets, or else through rank 0.

use crate::comm::{Communicator, ShuffleMessage, as_progress, checksum, chunk_bytes};
use crate::domain::Machine;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

/// One rank's bytes of a text. The text is a series of *sections*, in each of which the ranks follow each other.
#[derive(Default)]
pub struct TextShare {
    /// The pieces of each section that has ended, and those of the last one.
    sections: Vec<Vec<Vec<u8>>>,
    last_section: Vec<Vec<u8>>,
}

impl TextShare {
    pub fn push(&mut self, piece: Vec<u8>) {
        self.last_section.push(piece);
    }

    pub fn end_section(&mut self) {
        self.sections.push(std::mem::take(&mut self.last_section));
    }

    /// Finds where the share lies in the text. Every rank calls this, with the same number of sections.
    pub fn place(mut self, comm: &Communicator) -> PlacedShare {
        self.end_section();
        let (sections, count) = (self.sections, comm.size());
        let own = Vec::from_iter(sections.iter().map(|pieces| pieces.iter().map(Vec::len).sum::<usize>()));
        let by_rank = comm.concatenated(&own);
        let lengths = (0..own.len() * count).map(|part| by_rank[part % count * own.len() + part / count]).collect();
        PlacedShare { sections, lengths, rank: comm.rank(), ranks: count }
    }
}

pub struct PlacedShare {
    sections: Vec<Vec<Vec<u8>>>,
    /// The bytes of each rank in each section, in the order of the text.
    lengths: Vec<usize>,
    rank: usize,
    ranks: usize,
}

impl PlacedShare {
    /// The length of the whole text.
    pub fn total_bytes(&self) -> u64 {
        self.lengths.iter().sum::<usize>() as u64
    }

    /// This rank's pieces of each section, with the offset of the first within the text.
    fn parts(&self) -> impl Iterator<Item = (u64, &Vec<Vec<u8>>)> {
        let offset = |section: usize| self.lengths[..section * self.ranks + self.rank].iter().sum::<usize>() as u64;
        self.sections.iter().enumerate().map(move |(section, pieces)| (offset(section), pieces))
    }

    /// Writes this rank's share of a text that begins at the offset `start`. Any thread may call this.
    pub fn write_at(&self, file: &File, start: u64) -> io::Result<()> {
        for (mut offset, pieces) in self.parts() {
            for chunk in pieces.iter().flat_map(|piece| piece.chunks(chunk_bytes())) {
                as_progress(chunk.len(), || file.write_all_at(chunk, start + offset))?;
                offset += chunk.len() as u64;
            }
        }
        Ok(())
    }

    /// What this rank's share contributes to the [`checksum`] of the text.
    pub fn checksum(&self) -> u32 {
        self.parts().fold(0, |all, (offset, pieces)| {
            let mut hasher = crc32fast::Hasher::new();
            pieces.iter().for_each(|piece| hasher.update(piece));
            let end = offset + pieces.iter().map(Vec::len).sum::<usize>() as u64;
            all ^ checksum::concatenated(hasher.finalize(), 0, self.total_bytes() - end)
        })
    }

    /// Sends the shares to rank 0 in the order of the text, which it writes to its `file`. Every rank calls this.
    pub fn write_through_root(self, comm: &Communicator, mut file: Option<&mut dyn Write>) -> io::Result<()> {
        let mut result = Ok(());
        // After an error the shares still travel, so that no rank is left waiting.
        let mut write = |bytes: &[u8]| {
            if let (Some(file), Ok(())) = (&mut file, &result) {
                result = file.write_all(bytes);
                comm.note_progress();
            }
        };
        let messages = |peer: usize, length: usize| {
            let message =
                |first: usize| ShuffleMessage { peer, bytes: chunk_bytes().min(length - first), label: first };
            (0..length).step_by(chunk_bytes()).map(message).collect()
        };
        for (pieces, lengths) in self.sections.into_iter().zip(self.lengths.chunks(self.ranks)) {
            if self.rank > 0 {
                let own = pieces.concat();
                let pack = |&first: &usize, bytes: &mut [u8]| {
                    bytes.copy_from_slice(&own[first..][..bytes.len()]);
                    Ok(())
                };
                comm.shuffle(messages(0, own.len()), Vec::new(), pack, |_, _| Ok(())).expect("copying cannot fail");
                continue;
            }
            pieces.iter().for_each(|piece| write(piece));
            for (sender, &length) in lengths.iter().enumerate().skip(1) {
                let unpack = |_: &usize, bytes: &[u8]| {
                    write(bytes);
                    Ok(())
                };
                comm.shuffle(Vec::new(), messages(sender, length), |_, _| Ok(()), unpack).expect("copying cannot fail");
            }
        }
        result
    }
}

/// This rank's handle of a file that all ranks write at offsets. It is opened for the first text that is long enough.
#[derive(Default)]
pub struct SharedFile {
    has_been_tried: bool,
    file: Option<Arc<File>>,
}

impl SharedFile {
    /// The file at `path`, which rank 0 has open as `on_root`, if the ranks are to write their shares of `text` to it
    /// themselves. Every rank calls this, and all get a file or none.
    pub fn for_text(
        &mut self,
        machine: &Machine,
        on_root: Option<&File>,
        path: &Path,
        text: &PlacedShare,
    ) -> Option<Arc<File>> {
        // Short writes of several nodes to one file cost more than messages. The limit is 64 KiB a rank, up to 1 MiB.
        if text.total_bytes() < (machine.comm.size().min(16) * chunk_bytes() / 32) as u64 {
            return None;
        }
        if !std::mem::replace(&mut self.has_been_tried, true) {
            self.file = open_on_all_ranks(machine, on_root, path).map(Arc::new);
        }
        self.file.clone()
    }

    /// Puts the file on disk, which has gained so many `bytes`. Rank 0 syncs `on_root`, its own handle of the file.
    pub fn sync(&self, comm: &Communicator, bytes: u64, on_root: Option<&File>) -> io::Result<()> {
        let Some(file) = on_root.or(self.file.as_deref()) else { return Ok(()) };
        comm.while_writing(|| as_progress(bytes as usize, || file.sync_data()))
    }
}

/// Opens a file unless it is a pipe or a device, is not the same one for all ranks (as on a node's own disk), or lies
/// on NFS, whose caches can lose what several nodes write to neighbouring parts of it.
fn open_on_all_ranks(machine: &Machine, on_root: Option<&File>, path: &Path) -> Option<File> {
    // Device numbers differ between nodes. The time tells files on two disks apart that have the same inode number.
    let identity = |found: Metadata| found.is_file().then(|| (found.ino(), found.len(), found.mtime()));
    let is_safe = |file: &&File| machine.hosts() == 1 || !is_on_nfs(file);
    let wanted = machine.comm.on_root(|| Ok(on_root.filter(is_safe).and_then(|file| identity(file.metadata().ok()?))));
    let wanted = wanted.ok().flatten()?;
    // The path is checked before it is opened too, since opening a pipe would wait for a reader.
    let file = path.is_file().then(|| File::options().write(true).open(path).ok()).flatten();
    let file = file.filter(|file| file.metadata().ok().and_then(identity) == Some(wanted));
    if machine.comm.holds_everywhere(file.is_some()) { file } else { None }
}

fn is_on_nfs(file: &File) -> bool {
    // SAFETY: the status is plain data, which the call only writes, and the descriptor is open.
    unsafe {
        let mut status: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut status) == 0 && status.f_type == libc::NFS_SUPER_MAGIC
    }
}
