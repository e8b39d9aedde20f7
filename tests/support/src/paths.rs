//! Paths in the checkout and in Cargo's target directory.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The root of the checkout.
pub const REPOSITORY_ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Returns the path of the `xamq` command that Cargo built with the running test.
pub fn get_command_path() -> PathBuf {
    get_profile_directory().join("xamq")
}

/// Returns `target/tmp`, which unlike `/tmp` is rarely a tmpfs.
pub fn get_scratch_directory() -> PathBuf {
    let directory = get_profile_directory().with_file_name("tmp");
    fs::create_dir_all(&directory).unwrap();
    directory
}

/// Returns `target/PROFILE`, whose `deps` subdirectory holds the test executable.
fn get_profile_directory() -> PathBuf {
    let executable = env::current_exe().unwrap();
    executable.parent().and_then(Path::parent).unwrap().to_owned()
}
