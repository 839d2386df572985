//! An optional store of compiled kernels and tuning choices. Whatever goes wrong is only a miss.
//!
//! An entry is a checksum, its whole key, then its value. It is written aside and renamed.

use std::io::Write;
use std::path::PathBuf;

pub struct Cache(Option<PathBuf>);

impl Cache {
    /// `SLABWISE_CACHE`, or `slabwise` in the user's cache folder.
    pub fn of_user() -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        Self(variable("SLABWISE_CACHE").or_else(|| Some(caches?.join("slabwise"))))
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let entry = std::fs::read(self.0.as_ref()?.join(file_name(key))).ok()?;
        let (checksum, body) = entry.split_first_chunk()?;
        let value = body.strip_prefix(key.as_bytes())?.strip_prefix(b"\0")?;
        (*checksum == crc32fast::hash(body).to_le_bytes()).then(|| value.to_vec())
    }

    pub fn put(&self, key: &str, value: &[u8]) {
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
