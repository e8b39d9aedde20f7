//! Standard output, standard error and progress bars. Control characters are escaped on a terminal.

use std::fmt::Write as _;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use xamq::management::*;

const BUFFER_BYTES: usize = 64 << 10;

/// Buffered standard output.
pub struct Output {
    pub is_json: bool,
    pub is_terminal: bool,
    writer: BufWriter<StdoutLock<'static>>,
    json_buffer: Vec<u8>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        let writer = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
        Self { is_json, is_terminal: io::stdout().is_terminal(), writer, json_buffer: Vec::new() }
    }

    /// Writes `bytes`, escaped for a terminal and unchanged otherwise, and then `terminator`.
    pub fn write_data(&mut self, bytes: &[u8], terminator: &str) -> Result {
        let result = match self.is_terminal {
            true => self.writer.write_all(escape_controls(bytes).as_bytes()),
            false => self.writer.write_all(bytes),
        };
        result.and_then(|()| self.writer.write_all(terminator.as_bytes())).map_err(convert_io_error)
    }

    pub fn write_data_lines(&mut self, text: &str) -> Result {
        text.split_terminator('\n').try_for_each(|line| self.write_data(line.as_bytes(), "\n"))
    }

    /// Writes a human-readable `line`, always escaped because a pager may pass it to a terminal.
    pub fn write_line(&mut self, line: &str) -> Result {
        self.write_data(escape_controls(line.as_bytes()).as_bytes(), "\n")
    }

    pub fn write_json(&mut self, value: &impl Serialize) -> Result {
        let mut line = std::mem::take(&mut self.json_buffer);
        line.clear();
        serde_json::to_writer(&mut line, value).map_err(|error| convert_io_error(error.into()))?;
        self.write_data(&line, "\n")?;
        self.json_buffer = line;
        Ok(())
    }

    /// Writes a command's result: `json` with `--json`, otherwise `line`.
    pub fn write_summary(&mut self, line: &str, json: serde_json::Value) -> Result {
        if self.is_json { self.write_json(&json) } else { self.write_line(line) }
    }

    /// Writes `headings` and `rows` with the first column aligned left and the others right.
    pub fn write_table<const N: usize>(
        &mut self,
        headings: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Result {
        let mut lines = vec![headings.map(String::from)];
        lines.extend(rows.map(|row| row.map(|cell| escape_controls(cell.as_bytes()))));
        let get_width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
        let widths: [_; N] = std::array::from_fn(|column| get_width(column).unwrap_or(0));
        for line in &lines {
            let mut text = format!("{:<1$}", line[0], widths[0]);
            for (cell, width) in line.iter().zip(widths).skip(1) {
                let _ = write!(text, "  {cell:>width$}");
            }
            self.write_line(&text)?;
        }
        Ok(())
    }

    pub fn clear_screen(&mut self) -> Result {
        self.write_data(b"", "\x1b[H\x1b[2J")
    }

    pub fn flush(&mut self) -> Result {
        self.writer.flush().map_err(convert_io_error)
    }

    /// Flushes the buffer, and syncs standard output to disk if it is a regular file.
    pub fn flush_and_sync(&mut self) -> Result {
        self.writer.flush().and_then(|()| sync_stdout()).map_err(convert_io_error)
    }
}

fn convert_io_error(error: io::Error) -> OperationError {
    let is_broken_pipe = error.kind() == io::ErrorKind::BrokenPipe;
    let status = if is_broken_pipe { Status::BrokenPipe } else { Status::Failed };
    status.to_error(format!("cannot write to standard output: {error}"))
}

/// Escapes control characters in JSON notation, so that escaping JSON text preserves its value.
fn escape_controls(bytes: &[u8]) -> String {
    let is_bidi_control = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let _ = match character {
                '\n' | '\r' | '\t' => write!(text, "{}", character.escape_default()),
                c if c.is_control() || is_bidi_control(c) => write!(text, "\\u{:04x}", c as u32),
                c => text.write_char(c),
            };
        }
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}

/// Installs a logger that writes warnings and errors to standard error.
pub fn install_logger() {
    struct Logger;
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            write_error_line(&format!("xamq: {}", record.args()));
        }

        fn flush(&self) {}
    }
    log::set_logger(&Logger).expect("`install_logger` must set the first logger of the process");
    log::set_max_level(log::LevelFilter::Warn);
}

pub fn write_error_line(line: &str) {
    // A failed write to standard error cannot be reported.
    let _ = writeln!(io::stderr(), "{}", escape_controls(line.as_bytes()));
}

/// Returns a progress bar, or a spinner without `total`, that is cleared on drop. The bar is hidden
/// if standard error is not a terminal, or if `is_hidden` because that terminal carries data.
pub fn create_progress_bar(
    label: &'static str,
    total: Option<u64>,
    is_hidden: bool,
) -> ProgressBar {
    if is_hidden || !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {percent}% {msg} {eta}"),
        None => (ProgressBar::no_length(), "{spinner} {prefix} {msg} {elapsed}"),
    };
    bar.set_style(ProgressStyle::with_template(template).expect("`template` must be valid"));
    bar.set_prefix(label);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_finish(ProgressFinish::AndClear)
}

/// Sets the position and the text of `bar` to `count` messages.
pub fn show_message_count(bar: &ProgressBar, count: u64) {
    if !bar.is_hidden() {
        bar.set_position(count);
        bar.set_message(format_message_count(count));
    }
}

/// Formats the time since `timestamp_ms` in its largest unit.
pub fn format_age(timestamp_ms: u64) -> String {
    format!("{:#}", HumanDuration(compute_age(timestamp_ms)))
}
