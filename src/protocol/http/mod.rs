//! An HTTP/1.1 server that answers one request per connection, and that slow clients cannot block:
//! each connection has a thread and a deadline, and at the limit the oldest connection is closed.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use crate::net::{Acceptor, AcceptorOptions, DeadlineStream, OverflowPolicy, Stream};

const MAX_CONNECTIONS: usize = 256;
const MAX_REQUEST_BYTES: usize = 8 << 10;
const MAX_HEADERS: usize = 128;
/// The total time for the request and the response, regardless of their transfer rate.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
/// The media type of the Prometheus text format, which is also valid for plain text.
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub struct Response {
    /// The status code and reason phrase, such as `200 OK`.
    pub status: &'static str,
    pub body: Arc<String>,
}

impl Response {
    pub fn new(status: &'static str, line: &str) -> Self {
        Self { status, body: Arc::new(format!("{line}\n")) }
    }
}

/// Calls `handler` with the method and the path, without its query, of each request to `listener`.
pub fn start_server(
    listener: TcpListener,
    handler: impl Fn(&str, &str) -> Response + Send + Sync + 'static,
) -> io::Result<Acceptor> {
    let (max_connections, overflow) = (MAX_CONNECTIONS, OverflowPolicy::CloseOldest);
    let options = AcceptorOptions { thread_name: "xamq-http", max_connections, overflow };
    // After an I/O error the client has disconnected or timed out, so no response is possible.
    Acceptor::start_tcp(listener, options, move |stream| _ = serve_request(&stream, &handler))
}

fn serve_request(stream: &Stream, handler: impl Fn(&str, &str) -> Response) -> io::Result<()> {
    let mut stream = DeadlineStream::new(stream, CONNECTION_TIMEOUT);
    let (mut buffer, mut size) = ([0; MAX_REQUEST_BYTES], 0);
    let Response { status, body } = loop {
        let read_bytes = stream.read(&mut buffer[size..])?;
        size += read_bytes;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match (request.parse(&buffer[..size]), request.method, request.path) {
            (Ok(httparse::Status::Complete(_)), Some(method), Some(target)) => {
                break handler(method, target.split_once('?').map_or(target, |(path, _)| path));
            }
            (Ok(_), ..) if read_bytes > 0 && size < MAX_REQUEST_BYTES => {}
            _ => {
                let line = format!("expected an HTTP/1 request of up to {MAX_REQUEST_BYTES} bytes");
                break Response::new("400 Bad Request", &line);
            }
        }
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {CONTENT_TYPE}\r\nContent-Length: {}\r\n\
         X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes())?;
    stream.write_all(body.as_bytes())
}
