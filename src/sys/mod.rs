//! Every call to the operating system that the standard library lacks.

pub(crate) mod close_on_fork;
pub(crate) mod directory;
pub(crate) mod event_fd;
pub(crate) mod file;
pub(crate) mod local_socket;
pub(crate) mod mapping;
pub(crate) mod process;
pub(crate) mod process_local;
pub(crate) mod sync;
