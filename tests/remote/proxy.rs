//! A loopback proxy that drops connections, and drops or replaces responses, on request.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use xamq::protocol::openwire::codec::{
    Command, Decoder, Encoder, ExceptionResponse, Throwable, WireOptions,
};

/// The OpenWire type codes of responses.
const RESPONSE_CODES: std::ops::RangeInclusive<u8> = 30..=34;
const MESSAGE_DISPATCH: u8 = 21;

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<ProxyState>>,
}

#[derive(Default)]
struct ProxyState {
    upstream: Option<u16>,
    /// The client socket and the broker socket of each connection.
    sockets: Vec<[TcpStream; 2]>,
    half_open_sockets: Vec<TcpStream>,
    response_count: usize,
    /// The number of the response that is replaced by a disconnect.
    dropped_response: Option<usize>,
    /// A response number, and the exceptions that replace that response and the following ones.
    replacements: (usize, VecDeque<Throwable>),
    dispatch_count: usize,
    /// Whether the bytes from clients are discarded.
    drops_requests: bool,
    drops_broker_frames: bool,
    is_dropped: bool,
}

impl Proxy {
    /// Starts a proxy to port `upstream`. With `None`, number closes every client connection.
    pub fn start(upstream: Option<u16>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        proxy.redirect(upstream);
        let state = proxy.state.clone();
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !state.lock().is_dropped) {
                let _ = connect_upstream(client, &state);
            }
        });
        proxy
    }

    pub fn get_url(&self) -> String {
        format!("tcp://127.0.0.1:{}", self.port)
    }

    pub fn get_failover_url(&self) -> String {
        format!("failover:({})", self.get_url())
    }

    /// Closes every connection, and forwards new connections to `upstream`.
    pub fn redirect(&self, upstream: Option<u16>) {
        self.state.lock().upstream = upstream;
        self.disconnect();
    }

    pub fn get_upstream(&self) -> Option<u16> {
        self.state.lock().upstream
    }

    pub fn disconnect(&self) {
        self.state.lock().disconnect();
    }

    /// Closes the client side of every connection, and leaves the broker side open.
    pub fn disconnect_clients(&self) {
        let state = &mut *self.state.lock();
        for [client, broker] in state.sockets.drain(..) {
            let _ = client.shutdown(Shutdown::Both);
            state.half_open_sockets.push(broker);
        }
    }

    /// Forwards `forward_count` responses, and then disconnects instead of forwarding the next one.
    pub fn drop_response_after(&self, forward_count: usize) {
        let mut state = self.state.lock();
        state.dropped_response = Some(state.response_count + forward_count + 1);
    }

    /// Forwards `forward_count` responses, and replaces the next ones with `exceptions`.
    pub fn replace_responses_after(&self, forward_count: usize, exceptions: &[Throwable]) {
        let mut state = self.state.lock();
        state.replacements = (state.response_count + forward_count + 1, exceptions.to_vec().into());
    }

    /// Discards the bytes from clients until the next disconnect.
    pub fn drop_requests(&self) {
        self.state.lock().drops_requests = true;
    }

    pub fn get_dispatch_count(&self) -> usize {
        self.state.lock().dispatch_count
    }

    /// Discards all further frames from the broker.
    pub fn drop_broker_frames(&self) {
        self.state.lock().drops_broker_frames = true;
    }

    pub fn count_responses(&self, work: impl FnOnce()) -> usize {
        let initial_count = self.state.lock().response_count;
        work();
        self.state.lock().response_count - initial_count
    }
}

impl ProxyState {
    fn disconnect(&mut self) {
        for socket in self.sockets.drain(..).flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        self.drops_requests = false;
    }
}

fn connect_upstream(client: TcpStream, state: &Arc<Mutex<ProxyState>>) -> io::Result<()> {
    let mut guard = state.lock();
    let port = guard.upstream.ok_or(io::ErrorKind::NotConnected)?;
    let broker = TcpStream::connect(("127.0.0.1", port))?;
    for socket in [&client, &broker] {
        socket.set_nodelay(true)?;
    }
    guard.sockets.push([client.try_clone()?, broker.try_clone()?]);
    let (from, to, shared) = (client.try_clone()?, broker.try_clone()?, state.clone());
    thread::spawn(move || forward_requests(&from, &to, &shared));
    let state = state.clone();
    thread::spawn(move || {
        let _ = forward_broker_frames(&broker, &client, &state);
        client.shutdown(Shutdown::Both)
    });
    Ok(())
}

fn forward_requests(
    mut client: &TcpStream,
    mut broker: &TcpStream,
    state: &Mutex<ProxyState>,
) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    while let size @ 1.. = client.read(&mut buffer)? {
        if !state.lock().drops_requests {
            broker.write_all(&buffer[..size])?;
        }
    }
    Ok(())
}

/// Encodes `exception` as the response to the command that `response_frame` responds to.
fn encode_exception(handshake: &[u8], response_frame: &[u8], exception: Throwable) -> Vec<u8> {
    let Ok(Command::WireFormatInfo(offer)) = Decoder::default().decode(handshake) else {
        panic!("the first frame is not a WireFormatInfo");
    };
    let format = WireOptions::default().negotiate_options(&offer).unwrap().format;
    let correlation_id = match Decoder::new(format).decode(response_frame).unwrap() {
        Command::Response(response) => response.correlation_id,
        Command::IntegerResponse(response) => response.correlation_id,
        _ => panic!("the replaced frame is neither a Response nor an IntegerResponse"),
    };
    let response =
        ExceptionResponse { correlation_id, exception: Some(exception), ..Default::default() };
    let mut bytes = Vec::new();
    Encoder::new(format).encode(&response.into(), &mut bytes).unwrap();
    bytes
}

fn forward_broker_frames(
    mut broker: &TcpStream,
    mut client: &TcpStream,
    state: &Mutex<ProxyState>,
) -> io::Result<()> {
    let mut handshake = None;
    loop {
        let mut size = [0; 4];
        broker.read_exact(&mut size)?;
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        broker.read_exact(&mut frame)?;
        let mut state = state.lock();
        state.response_count += usize::from(RESPONSE_CODES.contains(&frame[0]));
        state.dispatch_count += usize::from(frame[0] == MESSAGE_DISPATCH);
        let (response_count, handshake) =
            (state.response_count, handshake.get_or_insert_with(|| frame.clone()));
        let is_replaced =
            RESPONSE_CODES.contains(&frame[0]) && response_count >= state.replacements.0;
        if state.dropped_response.take_if(|number| *number == response_count).is_some() {
            state.disconnect();
        } else if is_replaced && let Some(exception) = state.replacements.1.pop_front() {
            drop(state);
            client.write_all(&encode_exception(handshake, &frame, exception))?;
        } else if !state.drops_broker_frames {
            drop(state);
            client.write_all(&[&size[..], &frame].concat())?;
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.lock().is_dropped = true;
        self.disconnect();
        // A connection unblocks the accept loop, which then exits.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
