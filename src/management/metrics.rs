//! A store's statistics in the Prometheus text format, and the HTTP endpoint that serves them.

use std::fmt::Write as _;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

use super::*;
use crate::net::Acceptor;
use crate::protocol::http::{self, Response};

/// A page that is still being written is reused for other requests up to this age, so that slow
/// clients do not hold one copy each.
const MAX_SHARED_PAGE_AGE: Duration = Duration::from_secs(1);

/// A metric's name, help text and getter. Names that end in `_total` are counters, others gauges.
type DestinationMetric = (&'static str, &'static str, fn(&DestinationStatistics) -> u64);

const DESTINATION_METRICS: [DestinationMetric; 11] = [
    ("depth", "Messages that are not in flight.", |row| row.depth),
    ("delayed", "Messages that wait for their delivery time.", |row| row.delayed),
    ("in_flight", "Messages received and not yet consumed.", |row| row.in_flight),
    ("size_bytes", "Size of the messages.", |row| row.size_bytes),
    ("consumers", "Open consumers.", |row| row.consumers),
    ("oldest_age_seconds", "Age of the oldest message.", |row| {
        row.oldest_timestamp_ms.map_or(0, |timestamp_ms| compute_age(timestamp_ms).as_secs())
    }),
    ("enqueued_total", "Messages committed.", |row| row.enqueued),
    ("consumed_total", "Messages consumed.", |row| row.consumed),
    ("expired_total", "Messages that expired.", |row| row.expired),
    ("dead_lettered_total", "Messages moved to a dead-letter queue.", |row| row.dead_lettered),
    ("dropped_total", "Non-persistent messages dropped at max_deliveries.", |row| row.dropped),
];

pub fn render_metrics(statistics: &Statistics, branches: &[BranchReport]) -> String {
    let mut page = String::new();
    for (name, help, get_value) in DESTINATION_METRICS {
        append_metadata(&mut page, name, help);
        for row in &statistics.destinations {
            let label = row.destination.as_str().replace('\\', r"\\");
            let label = label.replace('"', r#"\""#).replace('\n', r"\n");
            let _ = writeln!(page, "xamq_{name}{{destination=\"{label}\"}} {}", get_value(row));
        }
    }
    let disk = &statistics.disk;
    let ages = filter_in_doubt(branches).map(|branch| compute_age(branch.prepared_at_ms).as_secs());
    let (branch_count, max_age) = (filter_in_doubt(branches).count(), ages.max().unwrap_or(0));
    for (name, help, value) in [
        ("disk_bytes", "Size of the store's files.", disk.total_bytes),
        ("disk_queued_bytes", "Disk space of queued messages.", disk.queued_bytes),
        ("disk_prepared_bytes", "Disk space of prepared branches.", disk.prepared_bytes),
        ("disk_spare_bytes", "Disk space reserved for later writes.", disk.spare_bytes),
        ("memory_bytes", "Size of the non-persistent messages.", statistics.memory_bytes),
        ("prepared_branches", "XA branches in doubt.", branch_count as u64),
        ("oldest_branch_age_seconds", "Age of the oldest branch in doubt.", max_age),
    ] {
        append_metadata(&mut page, name, help);
        let _ = writeln!(page, "xamq_{name} {value}");
    }
    page
}

fn append_metadata(page: &mut String, name: &str, help: &str) {
    let metric_type = if name.ends_with("_total") { "counter" } else { "gauge" };
    let _ = writeln!(page, "# HELP xamq_{name} {help}\n# TYPE xamq_{name} {metric_type}");
}

/// Serves `GET /metrics` on `address` until the returned acceptor is dropped. Also returns the URL.
pub fn serve_metrics(address: SocketAddr, store: Arc<Connection>) -> Result<(String, Acceptor)> {
    let last_page = Mutex::new((Instant::now(), Weak::new()));
    let get_page = move || -> crate::error::Result<Arc<String>> {
        let (rendered_at, shared_page) = &mut *last_page.lock();
        if let Some(page) = shared_page.upgrade()
            && rendered_at.elapsed() < MAX_SHARED_PAGE_AGE
        {
            return Ok(page);
        }
        let page = Arc::new(render_metrics(&store.statistics()?, &store.branches()?));
        (*rendered_at, *shared_page) = (Instant::now(), Arc::downgrade(&page));
        Ok(page)
    };
    let handle_request = move |method: &str, path: &str| match (method, path) {
        ("GET", "/metrics") => match get_page() {
            Ok(body) => Response { status: "200 OK", body },
            Err(_) => Response::new("503 Service Unavailable", "the store is closed or has failed"),
        },
        _ => Response::new("404 Not Found", "unknown method or path; expected GET /metrics"),
    };
    let result = TcpListener::bind(address).and_then(|listener| {
        let url = format!("http://{}/metrics", listener.local_addr()?);
        Ok((url, http::start_server(listener, handle_request)?))
    });
    result.map_err(|error| Status::Failed.to_error(format!("cannot listen on {address}: {error}")))
}
