//! Runs ActiveMQ Classic or Artemis in a child process that exits with the test process.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::{fs, io};

use crate::paths::{REPOSITORY_ROOT, get_scratch_directory};

/// A broker process, which is killed on drop.
pub struct Broker(Child);

impl Broker {
    /// Starts `product` (`classic` or `artemis`) on a free loopback port, with its data and log in
    /// `directory`.
    pub fn start(product: &str, directory: &Path) -> Self {
        static BUILD: Once = Once::new();
        BUILD.call_once(|| {
            let make = Command::new("make").args(["-sC", REPOSITORY_ROOT, "brokers"]).status();
            assert!(make.unwrap().success(), "`make brokers` failed; it needs Java 17 and Maven");
        });
        let classes = format!("{REPOSITORY_ROOT}/target/brokers/{product}");
        let log = fs::File::options().create(true).append(true).clone();
        let child = Command::new("java")
            .args(["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"])
            .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
            .args(["-cp", &format!("{classes}/classes:{classes}/lib/*")])
            .arg("io.xamq.brokers.Launcher")
            .arg(directory)
            .arg("0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.open(directory.join("log")).unwrap())
            .spawn();
        Self(child.expect("failed to spawn `java` for the broker"))
    }

    /// Waits until the broker listens, and returns its TCP port, then its TLS port if it has one.
    pub fn wait_for_ports(&mut self) -> Vec<u16> {
        let mut line = String::new();
        let mut output = BufReader::new(self.0.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        let ports = line.strip_prefix("READY");
        let ports = ports.expect("the broker did not print READY; see `log` in its directory");
        Vec::from_iter(ports.split_whitespace().map(|port| port.parse().unwrap()))
    }
}

impl Drop for Broker {
    /// Kills the broker with SIGKILL, which simulates a crash.
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Creates an empty directory for the broker `name`. The directory and the broker's log remain
/// until the next run.
pub fn create_broker_directory(name: &str) -> PathBuf {
    let directory = get_scratch_directory().join(format!("broker-{name}"));
    if let Err(error) = fs::remove_dir_all(&directory) {
        assert_eq!(error.kind(), io::ErrorKind::NotFound, "{error}");
    }
    fs::create_dir_all(&directory).unwrap();
    directory
}
