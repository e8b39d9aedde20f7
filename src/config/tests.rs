use std::collections::BTreeMap;

use super::*;

/// Returns each option of `S` with its default, as the manual writes it.
fn list_defaults<S: OptionScope + Default>() -> impl Iterator<Item = (String, String)> {
    S::default().list_values().into_iter().map(|(name, default)| {
        let is_unset = default == "None" || default == u64::MAX.to_string();
        (name.into(), if is_unset { "none" } else { default.trim_end_matches(".0") }.into())
    })
}

/// Returns the name and default of each option in the tables of `page`.
fn parse_option_rows(page: &str) -> BTreeMap<String, String> {
    let tables = page.split("\n\n").filter(|block| block.contains("| Default | Meaning |"));
    let rows = tables.flat_map(|table| table.lines().skip(2)).map(|row| row.replace('`', ""));
    rows.flat_map(|row| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        cells[1].split(", ").map(|name| (name.into(), cells[2].into())).collect::<Vec<_>>()
    })
    .collect()
}

#[test]
fn manual_lists_same_options_and_defaults_as_table() {
    let expected = list_defaults::<ConnectionOptions>()
        .chain(list_defaults::<StoreOptions>())
        .chain(list_defaults::<RedeliveryPolicy>());
    assert_eq!(parse_option_rows(include_str!("../../docs/configuration.md")), expected.collect());

    let documented = parse_option_rows(include_str!("../../docs/server.md"));
    assert_eq!(documented, list_defaults::<ListenOptions>().collect());

    let mut documented = parse_option_rows(include_str!("../../docs/remote.md"));
    documented.retain(|_, default| !default.contains("configuration.md"));
    documented.insert("ca_file".into(), "none".into()).expect("a row for ca_file");
    assert_eq!(documented, list_defaults::<RemoteOptions>().collect());
}

#[test]
fn invalid_value_error_names_option_range_and_value_without_password() {
    for (query, expected) in [
        ("?prefetch=65536", r#"option prefetch must be an integer in 0..=65535, got "65536""#),
        ("?pipeline=no;password=x", r#"option pipeline must be true or false, got "no;password""#),
    ] {
        let error = RemoteOptions::from_options(&split_url(query).1).err().unwrap();
        assert_eq!(error.to_string(), expected);
    }
}
