//! Runs the `console` blocks of the manual, and compares their output with the documented output.

use std::fs;
use std::path::Path;

use test_support::command::{ChildProcess, CommandFixture, run_with_input};
use test_support::paths::get_command_path;

/// The documented addresses. Their ports may be in use, so the test substitutes port 0.
const SERVER_ADDRESS: &str = "127.0.0.1:61616";
const METRICS_ADDRESS: &str = "127.0.0.1:9464";

/// Returns each command of `page` with its expected output lines.
fn parse_examples(page: &str) -> Vec<(&str, Vec<&str>)> {
    let mut examples: Vec<(_, Vec<_>)> = Vec::new();
    let blocks = page.split("```console\n").skip(1);
    for line in blocks.flat_map(|block| block.lines().take_while(|line| *line != "```")) {
        match line.strip_prefix("$ ") {
            Some(command) => examples.push((command, Vec::new())),
            None => examples.last_mut().unwrap().1.push(line),
        }
    }
    examples
}

/// Collapses the whitespace of `line`. Unless `is_exact`, also removes the variable numbers.
fn normalize_line(line: &str, is_exact: bool) -> String {
    let is_unit = |word: &&str| word.ends_with("iB") || *word == "B";
    let is_variable = |word: &&str| word.contains(|c: char| c.is_ascii_digit()) || is_unit(word);
    let words = line.split_whitespace().filter(|word| is_exact || !is_variable(word));
    words.collect::<Vec<_>>().join(" ")
}

/// Runs the examples of `page` in a new directory, and returns their number.
fn run_examples(page: &str) -> usize {
    let fixture = CommandFixture::new();
    let command_path = get_command_path();
    let command_directory = command_path.parent().unwrap().display();
    let path = format!("{command_directory}:{}", std::env::var("PATH").unwrap());
    let (mut background, mut address) = (Vec::new(), "127.0.0.1:0".to_owned());
    let examples = parse_examples(page);
    for (command, expected) in &examples {
        let script =
            command.replace(SERVER_ADDRESS, &address).replace(METRICS_ADDRESS, "127.0.0.1:0");
        let mut shell = fixture.create_command("bash");
        shell.env("PATH", &path).args(["-o", "pipefail", "-c"]);
        let printed: Vec<String> = match script.strip_suffix(" &") {
            Some(script) => {
                let mut process = ChildProcess::spawn(shell.arg(format!("exec {script}")));
                let lines: Vec<_> = expected.iter().map(|_| process.read_line()).collect();
                let listening = lines.first().and_then(|line| line.split_once("tcp://"));
                address = listening.map_or(address, |(_, address)| address.into());
                background.push(process);
                lines
            }
            None => run_with_input(shell.arg(script), b"")
                .assert_success()
                .lines()
                .map(Into::into)
                .collect(),
        };
        let is_exact = !["xamq stat", "xamq serve", "xamq check"]
            .iter()
            .any(|prefix| command.starts_with(prefix));
        let printed: Vec<_> = printed.iter().map(|line| normalize_line(line, is_exact)).collect();
        let expected: Vec<_> = expected.iter().map(|line| normalize_line(line, is_exact)).collect();
        assert_eq!(printed, expected, "{command}");
    }
    examples.len()
}

#[test]
fn console_examples_print_documented_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap();
    let files = docs.map(|entry| entry.unwrap().path());
    let pages = files.filter(|file| file.extension() == Some("md".as_ref()));
    let pages = pages.chain([root.join("README.md")]);
    let command_counts = pages.map(|page| run_examples(&fs::read_to_string(page).unwrap()));
    assert!(command_counts.sum::<usize>() > 0);
}
