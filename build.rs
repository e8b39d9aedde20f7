//! Sets the linker arguments of the shared library: its SONAME, and the versioned `mq_send`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Cargo passes these arguments on to the shared libraries of crates that depend on this one.
    let is_dependency = option_env!("CARGO_PRIMARY_PACKAGE").is_none();
    if is_dependency || get_variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let major = get_variable("CARGO_PKG_VERSION_MAJOR");
    add_link_argument(&format!("-soname=libxamq.so.{major}"));
    // The library's threads and its fork handler must outlive a `dlclose`.
    add_link_argument("-znodelete");
    if cfg!(feature = "capi") && is_linker_lld() {
        export_mq_send();
    }
}

/// Exports `mq_send` under the symbol version `XAMQ_1`. POSIX also defines `mq_send`; other
/// libraries bind to glibc's version of it, so this one does not interpose on their calls. The
/// alias is defined at link time because static linking ignores symbol versions: in the rlib or the
/// archive it would interpose on the program's POSIX calls.
fn export_mq_send() {
    let script = Path::new(&get_variable("OUT_DIR")).join("versions.map");
    fs::write(&script, "XAMQ_1 { global: mq_send; };\n").expect("OUT_DIR is writable");
    add_link_argument("--defsym=mq_send=mq_session_send");
    add_link_argument(&format!("--version-script={}", script.display()));
}

/// Returns whether rustc links with lld. GNU ld rejects a named symbol version together with the
/// anonymous one that rustc passes.
fn is_linker_lld() -> bool {
    let mut rustc = Command::new(get_variable("RUSTC"));
    let output = rustc.args(["--print", "target-libdir"]).output();
    let library_directory =
        String::from_utf8(output.expect("rustc runs").stdout).unwrap_or_default();
    get_variable("TARGET") == "x86_64-unknown-linux-gnu"
        && PathBuf::from(library_directory.trim()).with_file_name("bin/rust-lld").exists()
}

fn add_link_argument(argument: &str) {
    println!("cargo::rustc-link-arg-cdylib=-Xlinker");
    println!("cargo::rustc-link-arg-cdylib={argument}");
}

fn get_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
