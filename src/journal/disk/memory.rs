//! The [`Disk`] of a `mem:` store.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::{Disk, File, Mapping};
use crate::sys::sync::Mutex;

/// Files in memory, which are freed when the last connection closes.
#[derive(Default)]
pub struct MemoryDisk(Mutex<BTreeMap<String, Arc<MemoryFile>>>);

type MemoryFile = Mutex<Vec<u8>>;

/// Discards every write and reports success, since a `mem:` store is never recovered.
struct NullMapping;

impl Mapping for NullMapping {
    fn write_at(&mut self, _: usize, _: &[u8]) -> bool {
        true
    }
}

impl MemoryDisk {
    fn insert_file(&self, name: &str, contents: Vec<u8>) -> Arc<MemoryFile> {
        let file = Arc::new(Mutex::new(contents));
        self.0.lock().insert(name.into(), file.clone());
        file
    }

    fn get_file(&self, name: &str) -> io::Result<Arc<MemoryFile>> {
        self.0.lock().get(name).cloned().ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Disk for MemoryDisk {
    fn format_path(&self, name: &str) -> String {
        format!("\"mem:/{name}\"")
    }

    fn list_files(&self) -> io::Result<Vec<(String, u64)>> {
        let files = self.0.lock();
        Ok(files.iter().map(|(name, file)| (name.clone(), file.lock().len() as u64)).collect())
    }

    fn create_file(&self, name: &str, size_bytes: u64) -> io::Result<Arc<dyn File>> {
        Ok(self.insert_file(name, vec![0; size_bytes as usize]))
    }

    fn open_file(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(self.get_file(name)?)
    }

    fn rename_file(&self, from: &str, to: &str) -> io::Result<()> {
        let mut files = self.0.lock();
        let file = files.remove(from).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.into(), file);
        Ok(())
    }

    fn remove_file(&self, name: &str) -> io::Result<()> {
        self.0.lock().remove(name).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn save_file(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        self.insert_file(name, contents.into());
        Ok(())
    }

    fn load_file(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(self.get_file(name)?.lock().clone())
    }

    fn map_file(&self, _: &str, _: u64, _: usize) -> io::Result<Box<dyn Mapping>> {
        Ok(Box::new(NullMapping))
    }

    fn release(&self) {
        self.0.lock().clear();
    }
}

impl File for MemoryFile {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        buffer.copy_from_slice(&self.lock()[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn write(&self, buffer: &[u8], offset: u64) -> io::Result<()> {
        self.lock()[offset as usize..][..buffer.len()].copy_from_slice(buffer);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
