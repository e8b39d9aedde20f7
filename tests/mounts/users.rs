//! Tests of a store that several users access, each with umask 022.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::Command;

use crate::mount::require_root;
use crate::{Test, TestResult};
use test_support::command::{ChildProcess, CommandFixture, run_with_input};
use test_support::paths::get_command_path;
use test_support::waiting::wait_until;

pub const TESTS: &[Test] = &[
    ("root_creates_files_owned_by_directory_owner", run_commands_as_root),
    ("setgid_directory_gets_group_writable_files", || share_directory(0o2770, 0o660)),
    ("group_writable_directory_gets_group_writable_files", || share_directory(0o770, 0o660)),
    ("world_writable_directory_gets_world_writable_files", || share_directory(0o777, 0o666)),
];

const OWNER: u32 = 61_001;
const MEMBER: u32 = 61_002;
const GROUP: u32 = 61_000;
/// The quota makes segments small, so that a few sends create new segments and segment indexes.
const URL: &str = "file:data?max_disk_bytes=4194304";

/// Creates the directory `data` with `mode`, and a copy of `xamq` that every user can execute.
fn create_site(mode: u32) -> Result<CommandFixture, String> {
    require_root()?;
    let site = CommandFixture::new();
    fs::set_permissions(site.get_path(""), Permissions::from_mode(0o755)).unwrap();
    assert!(
        site.create_command("cp").arg(get_command_path()).arg("xamq").status().unwrap().success()
    );
    fs::create_dir(site.get_path("data")).unwrap();
    chown(site.get_path("data"), Some(OWNER), Some(GROUP)).map_err(|it| format!("chown: {it}"))?;
    fs::set_permissions(site.get_path("data"), Permissions::from_mode(mode)).unwrap();
    let probe = build_command(&site, MEMBER, "--version").output().unwrap();
    match probe.status.success() {
        true => Ok(site),
        false => Err(format!("setpriv: {}", String::from_utf8_lossy(&probe.stderr).trim())),
    }
}

fn build_command(site: &CommandFixture, uid: u32, arguments: &str) -> Command {
    let identity = format!("--reuid={uid} --regid={uid} --groups={GROUP}");
    let mut command = site.create_command("sh");
    command.args(["-c", &format!("umask 022; exec setpriv {identity} ./xamq {arguments}")]);
    command
}

fn run_as(site: &CommandFixture, uid: u32, arguments: &str) -> String {
    run_with_input(&mut build_command(site, uid, arguments), b"").assert_success()
}

/// Starts an owner as `uid` that creates every kind of file, and leaves the message `last` in the
/// queue `q`. Returns that process, paused.
fn create_every_file(site: &CommandFixture, uid: u32) -> ChildProcess {
    let serve = format!("serve {URL} --listen tcp://127.0.0.1:0");
    let mut server = ChildProcess::spawn(&mut build_command(site, uid, &serve));
    server.read_line();
    run_as(site, OWNER, &format!("send data filler {}", "x".repeat(100_000)));
    run_as(site, OWNER, "send data q first last");
    run_as(site, OWNER, "receive data q --count 1");
    let has_segment_index =
        || list_files(site, "data").iter().any(|(name, _)| name.ends_with("summary"));
    wait_until(has_segment_index);
    server.suspend();
    server
}

fn list_files(site: &CommandFixture, directory: &str) -> Vec<(String, fs::Metadata)> {
    let entries = fs::read_dir(site.get_path(directory)).unwrap().flatten();
    entries.flat_map(|it| Some((it.file_name().into_string().ok()?, it.metadata().ok()?))).collect()
}

fn assert_access(site: &CommandFixture, directory: &str, expected: (u32, u32, u32)) {
    for (name, file) in list_files(site, directory) {
        assert_eq!((file.uid(), file.gid(), file.mode() & 0o7777), expected, "{directory}/{name}");
    }
}

fn run_commands_as_root() -> TestResult {
    let site = create_site(0o700)?;
    drop(create_every_file(&site, 0));
    run_as(&site, 0, "salvage data rescued");
    assert_access(&site, "data", (OWNER, GROUP, 0o600));
    run_as(&site, 0, "backup data copy");
    for directory in ["data", "rescued", "copy"] {
        assert_access(&site, directory, (OWNER, GROUP, 0o600));
        assert_eq!(run_as(&site, OWNER, &format!("receive {directory} q")), "last\n");
    }
    Ok(())
}

fn share_directory(directory_mode: u32, file_mode: u32) -> TestResult {
    let site = create_site(directory_mode)?;
    drop(create_every_file(&site, MEMBER));
    assert_access(&site, "data", (MEMBER, GROUP, file_mode));
    assert_eq!(run_as(&site, OWNER, "receive data q"), "last\n");
    Ok(())
}
