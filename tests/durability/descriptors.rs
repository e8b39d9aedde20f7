//! Tests that a closed store has no open descriptors, even while the application keeps its handles.

use std::fs;
use std::path::{Path, PathBuf};

use xamq::{Connection, Draft, Mode};

fn list_open_files(directory: &Path) -> Vec<PathBuf> {
    let descriptors = fs::read_dir("/proc/self/fd").unwrap();
    let targets = descriptors.flat_map(|entry| fs::read_link(entry.unwrap().path()));
    targets.filter(|target| target.starts_with(directory)).collect()
}

#[test]
fn closing_last_connection_closes_files_despite_live_handles() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = temporary_directory.path().canonicalize().unwrap();
    let connection = Connection::connect(directory.to_str().unwrap()).unwrap();
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    let queue = "orders".parse().unwrap();
    session.send(&queue, &Draft::text("two coffees")).unwrap();
    let consumer = session.consumer(&queue).unwrap();
    consumer.receive(None).unwrap().unwrap();
    assert!(list_open_files(&directory).contains(&directory));
    connection.close();
    assert_eq!(list_open_files(&directory), Vec::<PathBuf>::new());
}
