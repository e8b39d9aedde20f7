//! Imports point only downward in [`LAYERS`]. `docs/architecture.md` describes each layer.

use std::fs;
use std::path::{Path, PathBuf};

/// Module paths from the top layer to the bottom one. A module belongs to the longest path that is
/// its prefix, so the empty path stands for the crate root and its re-exports.
const LAYERS: &[&str] = &[
    "capi",
    "jni",
    "",
    "management",
    "client",
    "store",
    "protocol",
    "protocol::http",
    "protocol::openwire",
    "protocol::native",
    "server",
    "security",
    "broker",
    "broker::backend",
    "broker::operations",
    "broker::persistence",
    "broker::state",
    "broker::queue",
    "broker::format",
    "backend",
    "config",
    "journal",
    "net",
    "selector",
    "message",
    "xa",
    "sys",
    "collections",
    "panics",
    "error",
    "limits",
];

/// Returns the index in [`LAYERS`] of the layer that contains the module or item `path`.
fn find_layer(path: &[&str]) -> usize {
    let find_prefix = |length| LAYERS.iter().position(|layer| *layer == path[..length].join("::"));
    (0..=path.len()).rev().find_map(find_prefix).expect("the empty path is a layer")
}

/// Returns each `crate::` or `super::` path in `source` that points to a layer above `module`.
fn find_upward_paths(module: &[&str], source: &str) -> Vec<String> {
    let (mut upward_paths, mut module) = (Vec::new(), module.to_vec());
    let (layer, depth) = (find_layer(&module), module.len());
    for line in source.lines() {
        if line.starts_with("mod ") && line.ends_with('{') {
            module.push("inline_module");
        } else if line == "}" {
            module.truncate(depth);
        }
        let code = line.split("//").next().unwrap_or_default();
        for word in code.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)) {
            let segments = Vec::from_iter(word.split("::"));
            let parent_count = segments.iter().take_while(|segment| **segment == "super").count();
            let path = match segments[..] {
                ["crate", _, ..] => segments[1..].to_vec(),
                ["super", _, ..] => {
                    [&module[..module.len() - parent_count], &segments[parent_count..]].concat()
                }
                _ => continue,
            };
            if find_layer(&path) < layer {
                upward_paths.push(word.to_owned());
            }
        }
    }
    upward_paths
}

fn list_rust_files(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files =
        paths.flat_map(|path| if path.is_dir() { list_rust_files(&path) } else { vec![path] });
    files.filter(|file| file.extension() == Some("rs".as_ref())).collect()
}

#[test]
fn no_module_imports_from_a_higher_layer() {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut violations = Vec::new();
    for file in list_rust_files(&source_directory) {
        let name = file.strip_prefix(&source_directory).unwrap().with_extension("");
        let name = name.to_str().unwrap();
        let module = Vec::from_iter(name.trim_end_matches("/mod").split('/'));
        if ["bin", "lib"].contains(&module[0]) {
            continue;
        }
        assert!(LAYERS.contains(&module[0]), "src/{name}.rs is in none of LAYERS");
        let upward_paths = find_upward_paths(&module, &fs::read_to_string(&file).unwrap());
        violations.extend(upward_paths.iter().map(|path| format!("src/{name}.rs uses {path}")));
    }
    assert!(violations.is_empty(), "upward imports:\n{}", violations.join("\n"));
}

#[test]
fn upward_paths_are_detected_in_every_form() {
    let source = "use crate::client::Session;
        use crate::{Error, Result};
        use super::super::operations::commit;
        use super::table::Table;
        use crate::journal::Journal; // Not crate::store.
        pub(super) fn open() { crate::store::open() }";
    assert_eq!(
        find_upward_paths(&["broker", "state", "queues"], source),
        [
            "crate::client::Session",
            "crate::",
            "super::super::operations::commit",
            "crate::store::open"
        ]
    );
}
