//! Runs the `xamq` command in a temporary directory.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;

use tempfile::TempDir;
use xamq::xa::{End, Start};
use xamq::{Connection, DestinationStatistics, Draft, Mode, Xid};

use crate::paths::get_command_path;
use crate::sample::parse_destination;
use crate::waiting::wait_until;

/// A temporary working directory for commands and stores, which is deleted on drop.
pub struct CommandFixture(TempDir);

/// The exit status and output of a process that has exited.
pub struct ProcessOutput {
    /// The exit code, or `None` if a signal terminated the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl ProcessOutput {
    /// Asserts exit code 0, and returns the standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Asserts exit code `status`, and that the standard error contains `expected_text`.
    #[track_caller]
    pub fn assert_failure(&self, status: i32, expected_text: &str) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(self.stderr.contains(expected_text), "{}", self.stderr);
    }
}

impl Default for CommandFixture {
    fn default() -> Self {
        Self::new()
    }
}

impl CommandFixture {
    /// Creates the temporary directory.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Returns the path of `name` in the directory.
    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Connects to the store at `url`, a path relative to the directory with optional URL options.
    pub fn connect_store(&self, url: &str) -> Connection {
        Connection::connect(&format!("file:{}", self.get_path(url).display())).unwrap()
    }

    /// Returns a command that runs `program` in the directory with all standard streams piped.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("XAMQ_USER");
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Returns an `xamq` command with `arguments`, which are separated by spaces.
    pub fn create_xamq_command(&self, arguments: &str) -> Command {
        let mut command = self.create_command(get_command_path());
        command.args(arguments.split(' '));
        command
    }

    /// Runs `xamq` with `arguments` and an empty standard input, and waits for it to exit.
    pub fn run_xamq(&self, arguments: &str) -> ProcessOutput {
        self.run_xamq_with_input(arguments, "")
    }

    /// Runs `xamq` with `arguments` and the standard input `input`, and waits for it to exit.
    pub fn run_xamq_with_input(&self, arguments: &str, input: impl AsRef<[u8]>) -> ProcessOutput {
        run_with_input(&mut self.create_xamq_command(arguments), input.as_ref())
    }

    /// Starts `xamq` with `arguments` in the background.
    pub fn spawn_xamq(&self, arguments: &str) -> ChildProcess {
        ChildProcess::spawn(&mut self.create_xamq_command(arguments))
    }

    /// Starts `xamq serve` on the store at `url`, and returns the process and its TCP address.
    pub fn spawn_server(&self, url: &str) -> (ChildProcess, String) {
        let mut server = self.spawn_xamq(&format!("serve {url} --listen tcp://127.0.0.1:0"));
        let address = server.read_last_word();
        (server, address)
    }
}

/// Runs `command` with the standard input `input`, and waits for it to exit.
pub fn run_with_input(command: &mut Command, input: &[u8]) -> ProcessOutput {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // The write may fail, because a command that rejects `input` can exit before reading it.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    });
    ProcessOutput {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// A child process that is killed on drop.
pub struct ChildProcess {
    pub child: Child,
    pub stdout: Option<BufReader<ChildStdout>>,
}

impl ChildProcess {
    /// Spawns `command`, whose standard streams must be piped.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let stdout = child.stdout.take().map(BufReader::new);
        Self { child, stdout }
    }

    /// Reads the next line of the standard output, and returns it without the newline.
    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        assert_eq!(line.pop(), Some('\n'), "{}", self.wait_for_exit().stderr);
        line
    }

    /// Reads the next line of the standard output, and returns its last word.
    pub fn read_last_word(&mut self) -> String {
        self.read_line().rsplit(' ').next().unwrap().into()
    }

    /// Sends the signal `name`, such as `TERM`, to the process.
    pub fn send_signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &script]).status();
        assert!(status.unwrap().success());
    }

    /// Sends SIGSTOP, and waits until every thread of the process has stopped.
    pub fn suspend(&self) {
        self.send_signal("STOP");
        let list_threads = || std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let read_stat =
            |task: PathBuf| std::fs::read_to_string(task.join("stat")).unwrap_or_default();
        wait_until(|| list_threads().all(|task| read_stat(task.unwrap().path()).contains(") T ")));
    }

    /// Closes the standard input, waits for the exit, and returns the unread output.
    pub fn wait_for_exit(&mut self) -> ProcessOutput {
        drop(self.child.stdin.take());
        let stdout = self.stdout.take().map(std::io::read_to_string);
        let stderr = self.child.stderr.take().map(std::io::read_to_string);
        ProcessOutput {
            status: self.child.wait().unwrap().code(),
            stdout: stdout.transpose().unwrap().unwrap_or_default(),
            stderr: stderr.transpose().unwrap().unwrap_or_default(),
        }
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Returns the numbers in `range`, one on each line.
pub fn format_number_lines(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}

/// Returns the statistic that `select` reads for `destination`, or 0 if it does not exist.
pub fn get_statistic(
    store: &Connection,
    destination: &str,
    select: fn(&DestinationStatistics) -> u64,
) -> u64 {
    store.statistics().unwrap().of(&parse_destination(destination)).map_or(0, select)
}

/// Returns the texts of the deliverable messages in `queue`, without consuming them.
pub fn browse_texts(store: &Connection, queue: &str) -> Vec<String> {
    let browser = store.browse(&parse_destination(queue), None).unwrap();
    (browser.map(|delivery| delivery.unwrap().message.text().unwrap().into())).collect()
}

/// Prepares a branch that sends `text` to the queue `q`, and returns its Xid.
pub fn prepare_branch(store: &Connection, text: &str) -> Xid {
    let xid = Xid::new(7, text.as_bytes(), b"b").unwrap();
    let session = store.session(Mode::XaOnly).unwrap();
    session.xa_start(&xid, Start::New).unwrap();
    session.send(&parse_destination("q"), &Draft::text(text)).unwrap();
    session.xa_end(&xid, End::Success).unwrap();
    store.xa_prepare(&xid).unwrap();
    xid
}
