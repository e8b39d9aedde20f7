//! Checks that the committed header equals cbindgen's output for `src/capi`. `make test-c` runs the
//! tests that are written in C.

use std::{env, fs};

const HEADER_PATH: &str = "include/xamq.h";

/// The modules of `src/capi` that declare the C API, in the order of the header.
const HEADER_MODULES: [&str; 13] = [
    "error",
    "connection",
    "session",
    "field",
    "headers",
    "send",
    "consumer",
    "message",
    "browser",
    "xa",
    "xa_switch",
    "administration",
    "library",
];

#[test]
fn header_matches_generated_bindings() {
    let config = cbindgen::Config::from_file("src/capi/cbindgen.toml").unwrap();
    let mut builder = cbindgen::Builder::new().with_config(config);
    for module in HEADER_MODULES {
        builder = builder.with_src(format!("src/capi/{module}.rs"));
    }
    let bindings = builder.generate().unwrap();
    if env::var_os("XAMQ_WRITE_HEADER").is_some() {
        bindings.write_to_file(HEADER_PATH);
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    let committed = fs::read(HEADER_PATH).unwrap();
    assert!(committed == generated, "{HEADER_PATH} differs from src/capi; run `make header`");
}

#[test]
fn header_modules_include_every_exporting_module() {
    for entry in fs::read_dir("src/capi").unwrap() {
        let path = entry.unwrap().path();
        let source = fs::read_to_string(&path).unwrap();
        let has_exports = source.contains("no_mangle") || source.contains("pub const MQ_");
        let is_listed = HEADER_MODULES.contains(&path.file_stem().unwrap().to_str().unwrap());
        assert_eq!(is_listed, has_exports, "HEADER_MODULES is incorrect for {path:?}");
    }
}
