//! The arguments and output of `xamq serve`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread;
use std::time::Instant;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use xamq::{ErrorKind, Server, ServerOptions, TlsFiles};

use super::*;

/// How long to wait for another process to release ownership of the store.
const OWNERSHIP_TIMEOUT: Duration = Duration::from_secs(2);

/// Serve a store to ActiveMQ and xamq clients over OpenWire, until SIGTERM or SIGINT
///
/// With --user, clients must log in as that user. An address other than loopback requires --user.
#[derive(Args)]
pub struct ServeCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// The tcp:// or ssl:// address to listen on; port 0 selects a free port
    #[arg(long, value_name = "URL", default_value = "tcp://127.0.0.1:61616")]
    listen: String,
    /// For ssl://, the certificate chain in PEM format
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// For ssl://, the private key in PEM format
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// Serve Prometheus metrics at http://IP:PORT/metrics, without authentication
    #[arg(long, value_name = "IP:PORT")]
    metrics: Option<SocketAddr>,
    /// Roll back an ActiveMQ client's XA branch that stays unprepared this long; 0s means never
    /// [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    xa_timeout: Option<Duration>,
}

impl ServeCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let mut signals = Signals::new([SIGTERM, SIGINT]).map_err(|error| {
            Status::Failed.to_error(format!("cannot handle SIGTERM and SIGINT: {error}"))
        })?;
        // The usual soft limit of 1,024 descriptors would cap the clients. A failure is not fatal.
        let _ = raise_descriptor_limit();
        let tls_paths = self.certificate.zip(self.key);
        let options = ServerOptions {
            listen: self.listen,
            credentials: self.store.read_credentials()?,
            tls: tls_paths.map(|(certificate, key)| TlsFiles { certificate, key }),
            xa_timeout: self.xa_timeout.unwrap_or(xamq::xa::DEFAULT_TIMEOUT),
            ..ServerOptions::default()
        };
        let server = start_server(&self.store.url, &options)?;
        let connection = Arc::new(Connection::connect(&self.store.url)?);
        let metrics = self.metrics.map(|address| serve_metrics(address, connection.clone()));
        let (metrics_url, _metrics_acceptor) = metrics.transpose()?.unzip();
        let scheme = if options.tls.is_some() { "ssl" } else { "tcp" };
        let url = format!("{scheme}://{}", server.listen_address());
        let json = json!({ "listen": url, "metrics": metrics_url });
        output.write_summary(&format!("Listening on {url}"), json)?;
        if let (Some(metrics_url), false) = (metrics_url, output.is_json) {
            output.write_line(&format!("Metrics at {metrics_url}"))?;
        }
        output.flush()?;

        // A store failure ends the command with an error, so that a supervisor restarts it.
        let waker = Waker::from(Arc::new(SignalWaitCanceller(signals.handle())));
        connection.poll_failure(&waker)?;
        signals.forever().next();
        Ok(connection.poll_failure(&waker)?)
    }
}

/// Starts the server, which must own the store. Retries while a short-lived process owns it.
fn start_server(url: &str, options: &ServerOptions) -> Result<Server> {
    let deadline = Instant::now() + OWNERSHIP_TIMEOUT;
    loop {
        match Server::start(url, options) {
            Err(error) if error.kind() == ErrorKind::InUse && Instant::now() < deadline => {}
            result => return Ok(result?),
        }
        thread::sleep(OWNERSHIP_TIMEOUT / 50);
    }
}

/// A waker that ends the wait for a signal.
struct SignalWaitCanceller(Handle);

impl Wake for SignalWaitCanceller {
    fn wake(self: Arc<Self>) {
        self.0.close();
    }
}
