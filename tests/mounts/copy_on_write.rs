//! Tests of a full copy-on-write file system on which a reflink copy shares the blocks of a running
//! store.

use std::fs::File;
use std::time::Duration;

use rustix::fs::{FallocateFlags, fallocate, syncfs};
use xamq::Mode;

use crate::mount::Mount;
use crate::{Test, TestResult};
use test_support::command::{CommandFixture, format_number_lines};
use test_support::sample::parse_destination;

pub const TESTS: &[Test] = &[
    ("receive_on_full_xfs_raises_no_sigbus", || receive_on_full_disk("xfs")),
    ("receive_on_full_btrfs_raises_no_sigbus", || receive_on_full_disk("btrfs")),
];

fn receive_on_full_disk(kind: &str) -> TestResult {
    let site = CommandFixture::new();
    let _mount = Mount::create_loop(&site, "disk", kind)?;
    let (mut owner, _) = site.spawn_server("disk/data");
    site.run_xamq_with_input("send disk/data q", format_number_lines(0..100)).assert_success();
    let client = site.connect_store("disk/data");
    let session = client.session(Mode::Transacted).unwrap();
    let consumer = session.consumer(&parse_destination("q")).unwrap();
    consumer.receive(None).unwrap();

    let copy = ["-a", "--reflink=always", "disk/data", "disk/copy"];
    assert!(site.create_command("cp").args(copy).status().unwrap().success());
    let (filler, mut filled_bytes) = (File::create(site.get_path("disk/filler")).unwrap(), 0);
    for step_bytes in [16 << 20, 256 << 10, 4 << 10] {
        syncfs(&filler).unwrap();
        while fallocate(&filler, FallocateFlags::empty(), filled_bytes, step_bytes).is_ok() {
            filled_bytes += step_bytes;
        }
    }
    for expected in format_number_lines(1..100).lines() {
        let delivery = consumer.receive(Some(Duration::ZERO)).unwrap().unwrap();
        assert_eq!(delivery.message.text(), Some(expected));
    }
    assert!(owner.child.try_wait().unwrap().is_none());
    Ok(())
}
