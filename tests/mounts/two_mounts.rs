//! Tests of one directory with two FUSE mounts, `a` and `b`. By default, bindfs does not forward
//! locks.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use xamq::{Connection, Draft, ErrorKind, Mode};

use crate::mount::Mount;
use crate::{Test, TestResult};
use test_support::command::{CommandFixture, format_number_lines};
use test_support::sample::parse_destination;
use test_support::waiting::wait_until;

pub const TESTS: &[Test] = &[
    ("paused_owner_is_fenced_and_corrupts_nothing", replace_paused_owner),
    ("lease_excludes_second_mount", || exclude_second_owner("", "a", "b", "holds the lease")),
    ("forwarded_lock_excludes_second_mount", || {
        let options = "--multithreaded --enable-lock-forwarding";
        exclude_second_owner(options, "a", "b", "xamq.lock is locked")
    }),
    ("local_owner_excludes_fuse_mount", || exclude_second_owner("", "backing", "b", "local file")),
    ("fuse_owner_excludes_local_process", || {
        exclude_second_owner("", "a", "backing", "holds the lease")
    }),
    ("contenders_on_two_mounts_lose_no_commit", send_concurrently),
];

fn mount_twice(site: &CommandFixture, options: &str) -> Result<[Mount; 2], String> {
    Ok([Mount::create_fuse(site, "a", options)?, Mount::create_fuse(site, "b", options)?])
}

fn exclude_second_owner(
    options: &str,
    first: &str,
    second: &str,
    expected_error: &str,
) -> TestResult {
    let site = CommandFixture::new();
    let _mounts = mount_twice(&site, options)?;
    let (owner, _) = site.spawn_server(&format!("{first}/data"));
    site.run_xamq(&format!("send {first}/data q 0")).assert_success();
    site.run_xamq(&format!("send {second}/data q refused")).assert_failure(4, expected_error);
    site.run_xamq(&format!("salvage {second}/data rescued")).assert_failure(4, expected_error);
    site.run_xamq(&format!("check {second}/data")).assert_success();
    site.run_xamq(&format!("send {first}/data q 1")).assert_success();
    drop(owner);
    site.run_xamq(&format!("send {second}/data q 2")).assert_success();
    site.run_xamq(&format!("backup {second}/data {second}/copy")).assert_success();
    for store in ["data", "copy"] {
        assert_eq!(
            site.run_xamq(&format!("receive {second}/{store} q")).assert_success(),
            format_number_lines(0..3)
        );
    }
    Ok(())
}

fn replace_paused_owner() -> TestResult {
    let site = CommandFixture::new();
    let _mounts = mount_twice(&site, "")?;
    let (paused, _) = site.spawn_server("a/data");
    let client = site.connect_store("a/data?attach_timeout_ms=60000");
    let session = client.session(Mode::AutoAcknowledge).unwrap();
    session.send(&parse_destination("q"), &Draft::text("0")).unwrap();
    paused.suspend();
    // These descriptors simulate writes that the paused owner had in flight.
    let paths = fs::read_dir(site.get_path("a/data")).unwrap().map(|entry| entry.unwrap().path());
    let open_files: Vec<_> = paths.flat_map(|it| File::options().write(true).open(it)).collect();
    assert!(open_files.len() > 2);

    site.run_xamq("send b/data q 1").assert_success();
    open_files.iter().for_each(|file| file.write_all_at(&[7; 64 << 10], 0).unwrap());
    paused.send_signal("CONT");
    let error = session.send(&parse_destination("q"), &Draft::text("late")).unwrap_err();
    assert!(error.to_string().contains("cannot renew the lease"), "{error}");
    wait_until(|| client.statistics().is_err());
    site.run_xamq("check b/data").assert_success();
    assert_eq!(site.run_xamq("receive b/data q").assert_success(), format_number_lines(0..2));
    Ok(())
}

fn send_concurrently() -> TestResult {
    let site = CommandFixture::new();
    let _mounts = mount_twice(&site, "")?;
    let send_numbers = |mount: &str| {
        let url = site.get_path(mount).join("data");
        for text in format_number_lines(0..15).lines() {
            let connection = loop {
                match Connection::connect(url.to_str().unwrap()) {
                    Err(error) if error.kind() == ErrorKind::InUse => {}
                    connection => break connection.unwrap(),
                }
            };
            let session = connection.session(Mode::AutoAcknowledge).unwrap();
            session.send(&parse_destination(mount), &Draft::text(text)).unwrap();
        }
    };
    std::thread::scope(|scope| {
        ["a", "b"].map(|mount| _ = scope.spawn(move || send_numbers(mount)))
    });
    for queue in ["a", "b"] {
        assert_eq!(
            site.run_xamq(&format!("receive backing/data {queue}")).assert_success(),
            format_number_lines(0..15)
        );
    }
    Ok(())
}
