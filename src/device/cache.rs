//! The user's cache of compiled kernels and tuning choices. Any failure to read or write it counts as a miss.
//!
//! An entry is a file with a checksum, the key (the file name is only its hash), and the value. It is written under a
//! temporary name and then renamed. A process also keeps the entries it has used in memory, to send to other ranks.

use std::collections::BTreeMap;
use std::io::Write;
use std::mem::take;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

/// The entries in memory: for each key its value, and whether it has yet to be sent to the other ranks.
type MemoryCache = BTreeMap<String, (Vec<u8>, bool)>;

fn memory_cache() -> MutexGuard<'static, MemoryCache> {
    static ENTRIES: Mutex<MemoryCache> = Mutex::new(BTreeMap::new());
    ENTRIES.lock().expect("nothing panics under the lock")
}

/// The value of `key`: from this process's memory, from the user's cache, or else by `make`.
pub(super) fn get_or_make<E>(key: &str, make: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
    if let Some((value, _)) = memory_cache().get(key) {
        return Ok(value.clone());
    }
    let cache = Cache::of_user();
    let value = cache.get(key).map_or_else(|| make().inspect(|value| cache.put(key, value)), Ok)?;
    memory_cache().insert(key.into(), (value.clone(), true));
    Ok(value)
}

/// The entries that this process has made or read since the last call, for the other ranks.
pub fn take_new_entries() -> Vec<(String, Vec<u8>)> {
    let mut entries = memory_cache();
    entries.iter_mut().filter_map(|(key, (value, is_new))| take(is_new).then(|| (key.clone(), value.clone()))).collect()
}

/// Adds the entries that another rank got from [`take_new_entries`].
pub fn add_entries(entries: Vec<(String, Vec<u8>)>) {
    memory_cache().extend(entries.into_iter().map(|(key, value)| (key, (value, false))));
}

pub fn why_unusable() -> Option<String> {
    let Some(folder) = Cache::of_user().0 else { return Some("there is no home folder".into()) };
    let cause = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).err()?;
    Some(format!("{}: {cause}", folder.display()))
}

/// The folder of the cache, if there is one.
struct Cache(Option<PathBuf>);

impl Cache {
    /// `SLABWISE_CACHE`, or `slabwise` in the user's cache folder.
    fn of_user() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        Self(variable("SLABWISE_CACHE").or_else(|| Some(caches?.join("slabwise"))))
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let entry = std::fs::read(self.0.as_ref()?.join(file_name(key))).ok()?;
        let (checksum, body) = entry.split_first_chunk()?;
        let value = body.strip_prefix(key.as_bytes())?.strip_prefix(b"\0")?;
        (*checksum == crc32fast::hash(body).to_le_bytes()).then(|| value.to_vec())
    }

    fn put(&self, key: &str, value: &[u8]) {
        let Some(folder) = &self.0 else { return };
        let body = [key.as_bytes(), b"\0", value].concat();
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&crc32fast::hash(&body).to_le_bytes())?;
            file.write_all(&body)?;
            file.persist(folder.join(file_name(key)))?;
            Ok(())
        };
        if let Err(cause) = write() {
            tracing::debug!("nothing cached in {}: {cause}", folder.display());
        }
    }
}

fn file_name(key: &str) -> String {
    format!("{:08x}-{:x}", crc32fast::hash(key.as_bytes()), key.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(Some(folder.path().join("new")));
        assert_eq!(cache.get("key"), None);
        cache.put("key", b"value");
        assert_eq!(cache.get("key").unwrap(), b"value");

        let path = folder.path().join("new").join(file_name("key"));
        let entry = std::fs::read(&path).unwrap();
        for position in 0..entry.len() {
            let mut flipped = entry.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped[..], &entry[..position]] {
                std::fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get("key"), None);
            }
        }
    }

    #[test]
    fn a_missing_or_unwritable_home_is_a_miss() {
        for cache in [Cache(None), Cache(Some("/proc/no-such-folder".into()))] {
            cache.put("key", b"value");
            assert_eq!(cache.get("key"), None);
        }
    }
}
