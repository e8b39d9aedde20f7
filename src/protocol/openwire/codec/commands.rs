//! The commands between a client and a broker; broker-to-broker commands are omitted. Commands do
//! not implement `Debug`, because they contain passwords and message contents.

use super::identifiers::*;
use super::{
    Field, FrameReader, FrameWriter, Header, HeaderText, PeerProfile, Structure, Throwable,
};
use crate::error::Result;

numbered! {
    /// The operation that a [`TransactionInfo`] requests.
    TransactionStep {
        /// Starts the transaction, or joins or resumes the branch.
        #[default]
        Begin = 0,
        /// The response is an [`IntegerResponse`] with the vote.
        Prepare = 1,
        /// Commits a local transaction or an unprepared branch.
        CommitOnePhase = 2,
        CommitTwoPhase = 3,
        Rollback = 4,
        /// Lists the prepared branches in a [`DataArrayResponse`].
        Recover = 5,
        Forget = 6,
        /// Ends the association with the branch. The XA flags are not transmitted.
        End = 7,
    }
}

numbered! {
    /// The status that a [`MessageAck`] reports for its range of messages.
    AckKind {
        /// The application has received the messages, so they do not count against the prefetch.
        Delivered = 0,
        /// The messages exceeded the redelivery limit.
        Poison = 1,
        /// The messages are consumed.
        #[default]
        Standard = 2,
        /// The client is redelivering the messages locally.
        Redelivered = 3,
        /// Only the last message of the range is consumed.
        Individual = 4,
        /// A durable subscription's selector did not match the messages.
        Unmatched = 5,
        /// The messages expired in the client's prefetch buffer.
        Expired = 6,
    }
}

numbered! {
    /// The operation that a [`DestinationInfo`] requests.
    DestinationStep {
        #[default]
        Add = 0,
        Remove = 1,
    }
}

numbered! {
    /// The JMS type of a [`WireMessage`].
    MessageKind in type_code {
        /// A message without a body.
        #[default]
        Plain = 23,
        Bytes = 24,
        Map = 25,
        /// A serialized Java object.
        Object = 26,
        Stream = 27,
        Text = 28,
        /// The URL of a body that is stored outside the broker.
        Blob = 29,
    }
}

structures! {
    /// The handshake: the first frame in each direction, which encodes `WireOptions`.
    WireFormatInfo = 1 {
        magic: u64,
        version: i32,
        properties: Option<Vec<u8>>,
    }

    /// Acknowledges a range of the messages that were dispatched to one consumer.
    MessageAck = 22 {
        header: Header,
        destination: Option<Address> [cached],
        transaction_id: Option<TransactionId> [cached],
        consumer_id: ConsumerId [cached],
        kind: AckKind,
        first_message_id: Option<WireMessageId>,
        last_message_id: Option<WireMessageId>,
        message_count: i32,
        poison_cause: Option<Throwable>,
    }

    /// A message. As a top-level command, it is a send.
    WireMessage = 23..=29 by kind {
        kind: MessageKind,
        /// Not on the wire: the peer that a decoded message came from.
        sender: PeerProfile,
        header: Header,
        producer_id: Option<ProducerId> [cached],
        destination: Address [cached],
        transaction_id: Option<TransactionId> [cached],
        original_destination: Option<Address> [cached],
        message_id: Option<WireMessageId>,
        original_transaction_id: Option<TransactionId> [cached],
        group_id: Option<HeaderText>,
        group_sequence: i32,
        correlation_id: Option<HeaderText>,
        persistent: bool,
        expiration_ms: i64,
        priority: u8,
        reply_to: Option<Address>,
        timestamp_ms: i64,
        message_type: Option<HeaderText>,
        content: Option<Vec<u8>>,
        properties: Option<Vec<u8>>,
        /// The command that an advisory message reports.
        subject: Option<Box<Command>>,
        target_consumer_id: Option<ConsumerId> [cached],
        compressed: bool,
        redelivery_counter: i32,
        broker_path: Option<Box<[BrokerId]>>,
        arrival: i64,
        user_id: Option<HeaderText>,
        received_by_bridge: bool,
        droppable: bool,
        cluster: Option<Box<[BrokerId]>>,
        broker_in_time_ms: i64,
        broker_out_time_ms: i64,
        first_of_group: bool [since 10],
        blob_url: Option<String> [only 29],
        blob_mime_type: Option<String> [only 29],
        blob_deleted_by_broker: bool [only 29],
    }

    /// Limits the hops of a consumer's demand between brokers, in the layout since version 10.
    NetworkBridgeFilter = 91 {
        broker_id: Option<BrokerId> [cached],
        message_hops: i32,
        consumer_hops: i32,
    }
}

/// Declares structures that start with a [`Header`], and [`Command`] with a variant for each.
macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident = $code:literal { $($fields:tt)* })*) => {
        structures! { $($(#[$meta])* $name = $code { header: Header, $($fields)* })* }

        choice! {
            /// The content of one frame.
            Command {
                Message(Box<WireMessage>),
                MessageAck(Box<MessageAck>),
                $($name($name),)*
                WireFormatInfo(WireFormatInfo),
            }
        }

        impl Command {
            /// Returns the OpenWire type code.
            pub fn get_type_code(&self) -> u8 {
                super::structure::Structure::get_code(self)
            }

            /// Returns the command id and whether a response is required.
            pub fn get_header(&self) -> Header {
                match self {
                    Self::Message(command) => command.header,
                    Self::MessageAck(command) => command.header,
                    $(Self::$name(command) => command.header,)*
                    Self::WireFormatInfo(_) => Header::default(),
                }
            }

            /// Returns the command with its header replaced by `header`.
            pub fn with_header(mut self, header: Header) -> Self {
                match &mut self {
                    Self::Message(command) => command.header = header,
                    Self::MessageAck(command) => command.header = header,
                    $(Self::$name(command) => command.header = header,)*
                    Self::WireFormatInfo(_) => {}
                }
                self
            }
        }
    };
}

commands! {
    /// Identifies the broker to a client.
    BrokerInfo = 2 {
        broker_id: Option<BrokerId> [cached],
        broker_url: Option<String>,
        peers: Option<Box<[BrokerInfo]>>,
        broker_name: Option<String>,
        backup: bool,
        primary: bool,
        fault_tolerant: bool,
        duplex: bool,
        network_connection: bool,
        connection_id: i64,
        upload_url: Option<String>,
        network_properties: Option<String>,
    }

    /// Logs a client in.
    ConnectionInfo = 3 {
        connection_id: ConnectionId [cached],
        client_id: Option<String>,
        password: Option<String>,
        user: Option<String>,
        broker_path: Option<Box<[BrokerId]>>,
        broker_master_connector: bool,
        manageable: bool,
        client_master: bool,
        fault_tolerant: bool,
        failover_reconnect: bool,
        client_ip: Option<String>,
    }

    /// Opens a session.
    SessionInfo = 4 {
        session_id: SessionId [cached],
    }

    /// Opens a consumer or a browser.
    ConsumerInfo = 5 {
        consumer_id: ConsumerId [cached],
        browser: bool,
        destination: Address [cached],
        /// With 0, each message must be requested with a [`MessagePull`].
        prefetch: i32,
        max_pending: i32,
        dispatch_async: bool,
        selector: Option<String>,
        client_id: Option<String> [since 10],
        subscription_name: Option<String>,
        no_local: bool,
        exclusive: bool,
        retroactive: bool,
        priority: u8,
        broker_path: Option<Box<[BrokerId]>>,
        network_filter: Option<NetworkBridgeFilter>,
        network_subscription: bool,
        optimized_acknowledge: bool,
        no_range_acks: bool,
        network_consumer_path: Option<Box<[ConsumerId]>>,
    }

    /// Opens a producer.
    ProducerInfo = 6 {
        producer_id: ProducerId [cached],
        destination: Option<Address> [cached],
        broker_path: Option<Box<[BrokerId]>>,
        dispatch_async: bool,
        /// Above 0, each send that requires no response is answered with a [`ProducerAck`].
        window_bytes: i32,
    }

    /// Requests one step of a local or XA transaction.
    TransactionInfo = 7 {
        connection_id: Option<ConnectionId> [cached],
        transaction_id: Option<TransactionId> [cached],
        step: TransactionStep,
    }

    /// Creates or deletes a destination; inside an advisory message, reports that event.
    DestinationInfo = 8 {
        connection_id: Option<ConnectionId> [cached],
        destination: Address [cached],
        step: DestinationStep,
        timeout_ms: i64,
        broker_path: Option<Box<[BrokerId]>>,
    }

    /// Deletes a durable subscription.
    RemoveSubscriptionInfo = 9 {
        connection_id: Option<ConnectionId> [cached],
        subscription_name: Option<String>,
        client_id: Option<String>,
    }

    /// The heartbeat of an idle peer. A required response is another `KeepAliveInfo`.
    KeepAliveInfo = 10 {}

    /// Announces that the sender is about to close the stream.
    ShutdownInfo = 11 {}

    /// Closes a connection, session, consumer or producer.
    RemoveInfo = 12 {
        object_id: Option<Identifier> [cached],
        /// The broker sequence of the last message that the application received; -1 for none,
        /// -2 if that is unknown.
        last_delivered_sequence: i64,
    }

    /// A textual control command, which xamq ignores.
    ControlCommand = 14 {
        command: Option<String>,
    }

    /// Has no effect other than its response.
    FlushCommand = 15 {}

    /// Reports the failure of a command that required no response.
    ConnectionError = 16 {
        exception: Option<Throwable>,
        connection_id: Option<ConnectionId>,
    }

    /// Changes a consumer's prefetch, or closes it from the broker's side.
    ConsumerControl = 17 {
        destination: Option<Address>,
        close: bool,
        consumer_id: Option<ConsumerId>,
        prefetch: i32,
        flush: bool,
        start: bool,
        stop: bool,
    }

    /// Sends cluster updates to a client, or closes its connection.
    ConnectionControl = 18 {
        close: bool,
        exit: bool,
        fault_tolerant: bool,
        resume: bool,
        suspend: bool,
        connected_brokers: Option<String>,
        reconnect_to: Option<String>,
        rebalance: bool,
        token: Option<Vec<u8>>,
    }

    /// Returns `size_bytes` of flow-control credit to a producer.
    ProducerAck = 19 {
        producer_id: Option<ProducerId>,
        size_bytes: i32,
    }

    /// Requests one message, for a consumer without prefetch.
    MessagePull = 20 {
        consumer_id: ConsumerId [cached],
        destination: Option<Address> [cached],
        /// 0 waits indefinitely and -1 does not wait. An empty dispatch reports the timeout.
        timeout_ms: i64,
        correlation_id: Option<String>,
        message_id: Option<WireMessageId>,
    }

    /// Dispatches `message` to a consumer. With `None`, ends a browse or a pull.
    MessageDispatch = 21 {
        consumer_id: ConsumerId [cached],
        destination: Option<Address> [cached],
        message: Option<Box<WireMessage>>,
        redelivery_counter: i32,
    }

    /// Reports that the command `correlation_id` succeeded.
    Response = 30 {
        correlation_id: i32,
    }

    /// Reports that the command `correlation_id` failed.
    ExceptionResponse = 31 {
        correlation_id: i32,
        exception: Option<Throwable>,
    }

    /// The response to an XA recover.
    DataArrayResponse = 33 {
        correlation_id: i32,
        branches: Option<Box<[XaTransactionId]>>,
    }

    /// The response to an XA prepare.
    IntegerResponse = 34 {
        correlation_id: i32,
        result: i32,
    }
}

impl MessageAck {
    /// Returns whether the acknowledgement belongs to an XA branch.
    pub fn is_in_branch(&self) -> bool {
        matches!(self.transaction_id, Some(TransactionId::Xa(_)))
    }
}
