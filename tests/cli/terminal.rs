//! The command's output on a pseudo-terminal, which `script` from util-linux provides.

use test_support::command::{CommandFixture, format_number_lines, run_with_input};
use test_support::paths::get_command_path;

const CONTROL_TEXT: &str = "a\x1b]0;title\x07\u{9b}2J\u{202e}\x7f\r";

fn run_on_terminal(fixture: &CommandFixture, arguments: &str) -> String {
    let mut script = fixture.create_command("script");
    script.args(["-qc", &format!("\"$XAMQ\" {arguments}"), "/dev/null"]);
    script.env("XAMQ", get_command_path());
    script.envs([("NAME", CONTROL_TEXT), ("TERM", "xterm"), ("SHELL", "/bin/sh")]);
    run_with_input(&mut script, b"").stdout.replace("\r\n", "\n")
}

#[test]
fn control_characters_are_escaped_on_terminal_and_unchanged_in_pipe() {
    let fixture = CommandFixture::new();
    fixture.run_xamq(&format!("send data {CONTROL_TEXT} {CONTROL_TEXT}")).assert_success();
    for arguments in [
        r#"browse data "$NAME""#,
        r#"browse data "$NAME" --json"#,
        "export data",
        "stat data",
        "stat data --json",
        "stat data --prometheus",
        r#"export data "x$NAME""#,
        r#"import data "$NAME""#,
        r#"receive data q --count "$NAME""#,
    ] {
        let output = run_on_terminal(&fixture, arguments);
        assert!(output.contains(r"\u009b2J\u202e"), "{arguments}: {output:?}");
        let is_unescaped = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
        assert!(!output.contains(is_unescaped), "{arguments}: {output:?}");
    }
    let piped = fixture.run_xamq(&format!("browse data {CONTROL_TEXT}")).assert_success();
    assert_eq!(piped, format!("{CONTROL_TEXT}\n"));
    fixture
        .run_xamq_with_input("import copy", run_on_terminal(&fixture, "export data"))
        .assert_success();
    assert_eq!(
        fixture.run_xamq("export copy").assert_success(),
        fixture.run_xamq("export data").assert_success()
    );
}

#[test]
fn progress_bar_is_shown_only_on_terminal() {
    let fixture = CommandFixture::new();
    fixture.run_xamq_with_input("send data q", format_number_lines(0..1000)).assert_success();
    assert!(run_on_terminal(&fixture, "export data > file").contains("Exporting"));
    assert_eq!(fixture.run_xamq("export data").stderr, "");
}
