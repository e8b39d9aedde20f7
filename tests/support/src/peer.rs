//! A loopback server, and a raw OpenWire client that sends only the commands that a test specifies.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use xamq::net::is_timeout;
use xamq::protocol::openwire::codec::*;
use xamq::{Connection, Destination, Draft, Message, MessageId, Mode};

use crate::waiting::{TEST_TIMEOUT, wait_until};

/// Returns the queue `orders`, which the other functions of this module use.
pub fn get_test_queue() -> Destination {
    "orders".parse().unwrap()
}

/// Returns the URL of a new in-memory store.
pub fn create_memory_url() -> String {
    format!("mem:{}", MessageId::random())
}

/// Opens a new store that listens on loopback, and returns an embedded connection and the listen
/// address.
pub fn start_server() -> (Connection, SocketAddr) {
    let url = format!("{}?listen=tcp://127.0.0.1:0", create_memory_url());
    let store = Connection::connect(&url).unwrap();
    let address = store.listen_address().unwrap();
    (store, address)
}

/// Sends `texts` to the test queue.
pub fn enqueue_texts(store: &Connection, texts: &[&str]) {
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    for text in texts {
        session.send(&get_test_queue(), &Draft::text(text)).unwrap();
    }
}

/// Returns the texts of all messages in the test queue, including those in flight.
pub fn list_queue_texts(store: &Connection) -> Vec<String> {
    let text =
        |delivery: xamq::Result<xamq::Delivery>| delivery.unwrap().message.text().unwrap().into();
    store.contents(&get_test_queue()).unwrap().map(text).collect()
}

/// Waits until the server has released every consumer, delivery and temporary destination.
pub fn wait_for_release(store: &Connection) {
    let is_busy = |row: &xamq::DestinationStatistics| {
        row.consumers + row.in_flight > 0 || row.destination.kind().is_temporary()
    };
    wait_until(|| !store.statistics().unwrap().destinations.iter().any(is_busy));
}

/// Returns an OpenWire message with the body `text` for the test queue.
pub fn create_wire_message(text: &str) -> Box<WireMessage> {
    let draft = Draft::text(text);
    let message =
        Message::new(&get_test_queue(), &draft, draft.stamp(MessageId::random(), 1), None);
    Box::new(WireMessage::from_message(&message.unwrap()).unwrap())
}

/// Returns a `ConnectionInfo` with a unique connection id and no credentials.
pub fn create_connection_info() -> ConnectionInfo {
    let value = MessageId::random().to_string().into();
    ConnectionInfo { connection_id: ConnectionId { value }, ..Default::default() }
}

/// Returns a `ConsumerInfo` for the test queue with a window of `prefetch` messages.
pub fn create_consumer_info(prefetch: i32) -> ConsumerInfo {
    ConsumerInfo { destination: (&get_test_queue()).into(), prefetch, ..Default::default() }
}

/// Returns the command that performs `step` on the transaction `id`.
pub fn create_transaction_info(id: &TransactionId, step: TransactionStep) -> TransactionInfo {
    TransactionInfo { transaction_id: Some(id.clone()), step, ..Default::default() }
}

/// Returns an acknowledgement of the `message_count` messages from `first` to `last`.
pub fn create_message_ack(
    first: &WireMessage,
    last: &WireMessage,
    message_count: i32,
) -> Box<MessageAck> {
    Box::new(MessageAck {
        first_message_id: first.message_id.clone(),
        last_message_id: last.message_id.clone(),
        message_count,
        ..Default::default()
    })
}

/// One end of an OpenWire connection, on which a test sends and receives single commands.
pub struct Peer {
    pub socket: TcpStream,
    pub encoder: Encoder,
    decoder: Decoder,
    frames: FrameBuffer,
}

impl Peer {
    /// Opens a TCP connection to `address`, without a handshake.
    pub fn connect(address: SocketAddr) -> Self {
        Self::from_socket(TcpStream::connect(address).unwrap())
    }

    /// Wraps the connected `socket`, and sets its read timeout to [`TEST_TIMEOUT`].
    pub fn from_socket(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        socket.set_nodelay(true).unwrap();
        Self {
            socket,
            encoder: Encoder::default(),
            decoder: Decoder::default(),
            frames: FrameBuffer::default(),
        }
    }

    /// Connects to `address`, and negotiates the wire format with `preferences`.
    pub fn connect_with_handshake(address: SocketAddr, preferences: WireOptions) -> Self {
        let mut peer = Self::connect(address);
        peer.send_command(preferences.to_wire_format_info());
        let Some(Command::WireFormatInfo(offer)) = peer.receive_command() else {
            panic!("expected WireFormatInfo as the first command from {address}");
        };
        let format = preferences.negotiate_options(&offer).unwrap().format;
        (peer.encoder, peer.decoder) = (Encoder::new(format), Decoder::new(format));
        assert!(matches!(peer.receive_command(), Some(Command::BrokerInfo(_))));
        peer
    }

    /// Completes the handshake without logging in. Keep-alives are off, so that the server never
    /// closes the connection for inactivity.
    pub fn connect_unauthenticated(address: SocketAddr) -> Self {
        let preferences = WireOptions { max_inactivity: Duration::ZERO, ..WireOptions::default() };
        Self::connect_with_handshake(address, preferences)
    }

    /// Completes the handshake, and logs in with `info`.
    pub fn connect_authenticated(address: SocketAddr, info: ConnectionInfo) -> Self {
        let mut peer = Self::connect_unauthenticated(address);
        peer.send_request(info).unwrap();
        peer
    }

    /// Encodes and writes `command`, without waiting for a response.
    pub fn send_command(&mut self, command: impl Into<Command>) {
        let mut bytes = Vec::new();
        self.encoder.encode(&command.into(), &mut bytes).unwrap();
        self.socket.write_all(&bytes).unwrap();
    }

    /// Reads the next command, or returns `None` once the other end has closed the connection.
    pub fn receive_command(&mut self) -> Option<Command> {
        loop {
            if let Some(frame) = self.frames.take_frame(MAX_FRAME_BYTES).unwrap() {
                return Some(self.decoder.decode(frame).unwrap());
            }
            if let Err(error) = self.frames.fill_buffer(&mut self.socket) {
                assert!(!is_timeout(&error), "no frame or close within {TEST_TIMEOUT:?}");
                return None;
            }
        }
    }

    /// Sends `command` and returns the result in its response. Discards earlier commands.
    pub fn send_request(&mut self, command: impl Into<Command>) -> Result<(), Throwable> {
        self.send_command(
            command.into().with_header(Header { command_id: 1, response_required: true }),
        );
        loop {
            match self.receive_command().expect("the connection closed before the response") {
                Command::Response(_) | Command::IntegerResponse(_) => return Ok(()),
                Command::ExceptionResponse(response) => return Err(response.exception.unwrap()),
                _ => {}
            }
        }
    }

    /// Reads the next command, which must be a dispatch, and returns its message.
    pub fn receive_dispatch(&mut self) -> Box<WireMessage> {
        match self.receive_command() {
            Some(Command::MessageDispatch(dispatch)) => dispatch.message.unwrap(),
            _ => panic!("expected MessageDispatch as the next command"),
        }
    }

    /// Reads until the other end closes the connection, and returns the number of frames read.
    pub fn wait_for_close(mut self) -> usize {
        std::iter::from_fn(|| self.receive_command()).count()
    }
}
