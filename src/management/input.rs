//! Reading a file or standard input, either whole or as numbered UTF-8 lines.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Read};
use std::path::Path;

use super::*;
use crate::sys::process::duplicate_stdin;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";
const BUFFER_BYTES: usize = 1 << 20;

pub struct Input {
    name: String,
    reader: BufReader<File>,
    line: Vec<u8>,
    /// The number of the last line that was read, starting at 1.
    pub line_number: u64,
    pub read_bytes: u64,
}

impl Input {
    /// Opens `path`, or standard input if `path` is `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, file) = if path == Path::new("-") {
            ("standard input".into(), duplicate_stdin())
        } else {
            (path.display().to_string(), File::open(path))
        };
        let file = file.map_err(|error| create_read_error(&name, error))?;
        let reader = BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(Self { name, reader, line: Vec::new(), line_number: 0, read_bytes: 0 })
    }

    pub fn is_terminal(&self) -> bool {
        self.reader.get_ref().is_terminal()
    }

    /// Returns the size in bytes if the input is a regular file.
    pub fn get_file_size(&self) -> Option<u64> {
        let metadata = self.reader.get_ref().metadata().ok()?;
        metadata.is_file().then_some(metadata.len())
    }

    /// Returns whether the next line can be read without blocking.
    pub fn has_buffered_line(&self) -> bool {
        self.reader.buffer().contains(&b'\n')
    }

    pub fn read_all(self, limit_bytes: usize) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        let result = self.reader.take(limit_bytes as u64 + 1).read_to_end(&mut contents);
        if result.map_err(|error| create_read_error(&self.name, error))? > limit_bytes {
            return Err(create_read_error(&self.name, format!("size exceeds {limit_bytes} bytes")));
        }
        Ok(contents)
    }

    /// Returns the next line without its LF or CRLF, and without a leading byte order mark.
    pub fn read_line(&mut self, limit_bytes: usize) -> Result<Option<&str>> {
        self.line.clear();
        let mut limited = self.reader.by_ref().take(limit_bytes as u64 + 2);
        let result = limited.read_until(b'\n', &mut self.line);
        let size = result.map_err(|error| create_read_error(&self.name, error))?;
        if size == 0 {
            return Ok(None);
        }
        self.read_bytes += size as u64;
        self.line_number += 1;
        if self.line_number == 1
            && self.line.strip_suffix(b"\r").is_some_and(|rest| rest.contains(&b'\r'))
        {
            let message = r"the lines end with CR, expected LF or CRLF; convert with tr '\r' '\n'";
            return Err(self.create_line_error(message));
        }
        let line = self.line.strip_suffix(b"\n");
        let line = line.map_or(&*self.line, |line| line.strip_suffix(b"\r").unwrap_or(line));
        if line.len() > limit_bytes {
            return Err(self.create_line_error(format!("the line exceeds {limit_bytes} bytes")));
        }
        let line = str::from_utf8(line).map_err(|error| {
            self.create_line_error(format!(
                "the text is not UTF-8 ({error}); convert it with iconv"
            ))
        })?;
        // Concatenated files have a byte order mark at the start of each part.
        Ok(Some(line.trim_start_matches(BYTE_ORDER_MARK)))
    }

    /// Prefixes `error` with the input's name and the number of the last line that was read.
    pub fn add_location(&self, error: OperationError) -> OperationError {
        error.with_context(format!("{}, line {}", self.name, self.line_number))
    }

    pub fn create_line_error(&self, message: impl Display) -> OperationError {
        self.add_location(Status::BadInput.to_error(message))
    }
}

fn create_read_error(name: &str, cause: impl Display) -> OperationError {
    Status::BadInput.to_error(format!("cannot read {name}: {cause}"))
}
