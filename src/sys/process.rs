//! Process ids, resource limits and standard streams.

use std::os::fd::AsFd;
use std::{fs, io, thread};

use rustix::fs::{FileType, fdatasync, fstat};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit, test_kill_process};

/// Returns an id of the boot and the PID namespace, which are the scope of a process id.
pub fn read_pid_scope() -> io::Result<String> {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    Ok(format!("{}-{}", boot_id.trim(), rustix::fs::stat("/proc/self/ns/pid")?.st_ino))
}

/// Returns whether `pid` is a valid process id that no process in this namespace has.
pub fn has_process_exited(pid: i32) -> bool {
    pid > 0 && Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}

/// Returns the number of CPUs in the affinity mask, or `None` if a CPU quota allows fewer.
pub fn count_unthrottled_cpus() -> Option<usize> {
    let cpu_count = rustix::thread::sched_getaffinity(None).ok()?.count() as usize;
    (thread::available_parallelism().ok()?.get() == cpu_count).then_some(cpu_count)
}

/// Returns an unbuffered duplicate of standard input.
pub fn duplicate_stdin() -> io::Result<fs::File> {
    io::stdin().as_fd().try_clone_to_owned().map(fs::File::from)
}

/// Syncs standard output to disk if it is a regular file.
pub fn sync_stdout() -> io::Result<()> {
    let is_file = FileType::from_raw_mode(fstat(io::stdout())?.st_mode).is_file();
    if is_file { Ok(fdatasync(io::stdout())?) } else { Ok(()) }
}

/// Raises the soft limit on open file descriptors to the hard limit.
pub fn raise_descriptor_limit() -> io::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
