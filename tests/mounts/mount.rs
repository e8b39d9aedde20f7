//! Mounts file systems in the temporary directory of a test.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::TestResult;
use test_support::command::CommandFixture;

pub fn require_root() -> TestResult {
    rustix::process::geteuid()
        .is_root()
        .then_some(())
        .ok_or("the test requires effective uid 0".into())
}

fn run_tool(site: &CommandFixture, command_line: &str) -> TestResult {
    let (tool, arguments) = command_line.split_once(' ').unwrap();
    match site.create_command(tool).args(arguments.split_whitespace()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            Err(format!("{tool} failed: {}", String::from_utf8_lossy(&output.stderr).trim()))
        }
        Err(error) => Err(format!("cannot run {tool}: {error}")),
    }
}

/// Guard that unmounts its mount point on drop.
pub struct Mount(PathBuf);

impl Mount {
    fn create(site: &CommandFixture, name: &str, command_line: &str) -> Result<Self, String> {
        require_root()?;
        fs::create_dir(site.get_path(name)).unwrap();
        run_tool(site, &format!("{command_line} {name}")).map(|()| Self(site.get_path(name)))
    }

    /// Mounts the directory `backing` at `name` through FUSE.
    pub fn create_fuse(site: &CommandFixture, name: &str, options: &str) -> Result<Self, String> {
        fs::create_dir_all(site.get_path("backing")).unwrap();
        Self::create(site, name, &format!("bindfs {options} backing"))
    }

    /// Mounts a new file system of type `kind` at `name`.
    pub fn create_loop(site: &CommandFixture, name: &str, kind: &str) -> Result<Self, String> {
        // The smallest size that mkfs.xfs accepts.
        File::create(site.get_path("image")).unwrap().set_len(300 << 20).unwrap();
        run_tool(site, &format!("mkfs.{kind} -q image"))?;
        Self::create(site, name, "mount -o loop image")
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
