//! Tests of the `xamq` command, and of several processes that share one store directory.

mod activemq_conventions;
mod administration;
mod connection_resets;
mod export_import;
mod json_output;
mod local_socket;
mod manual;
mod move_crash_recovery;
mod move_messages;
mod processes;
mod selectors;
mod send_receive;
mod serve;
mod terminal;
