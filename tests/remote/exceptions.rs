//! How a broker's exceptions, and a reset socket, are reported. The proxy replaces the response to
//! a command that the broker has executed, so any error that denies its effect is wrong.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use socket2::SockRef;
use xamq::protocol::openwire::codec::Throwable;
use xamq::{ConsumerOptions, Subscription};

use crate::fixture::*;

tests! {
    on_both_brokers: [
        unrecognized_exception_reports_unknown_outcome,
        unrecognized_xa_exception_reports_rmfail,
        lost_unsubscribe_response_reports_unknown_outcome,
        failover_skips_endpoint_that_rejects_login,
    ],
    once: [
        xamq_server_error_preserves_error_kind,
        tcp_reset_error_names_server_address,
    ],
}

/// Returns unrecognized exceptions whose messages quote a body that resembles recognized ones.
fn create_misleading_exceptions() -> [Throwable; 3] {
    let body = "SecurityException, does not exist, marked rollback only, has not been started, \
                Cannot find xid, xaErrorCode:100, xaErrorCode:-4, xamqErrorCode:FULL";
    [
        ("java.lang.RuntimeException", format!("cannot store {body}")),
        ("jakarta.jms.JMSException", format!("cannot store {body}, xaErrorCode:-4")),
        ("javax.transaction.xa.XAException", format!("cannot store {body}. xaErrorCode:-3")),
    ]
    .map(|(class, message)| Throwable { class: class.into(), message })
}

/// After an accepted send to `queue`, a send or a commit needs only one response.
fn connect_and_send(proxy: &Proxy, queue: &Destination) -> Client {
    let client = Client::new(&proxy.get_failover_url(), Mode::ClientAcknowledge);
    client.send_texts(queue, "first");
    client
}

fn unrecognized_exception_reports_unknown_outcome(broker: &TestBroker) {
    for exception in create_misleading_exceptions() {
        let (proxy, queue, exception) =
            (broker.start_proxy(), create_destination("orders"), [exception]);
        let client = connect_and_send(&proxy, &queue);
        proxy.replace_responses_after(0, &exception);
        assert_error(client.session.send(&queue, &Draft::text("a")), ErrorKind::OutcomeUnknown);

        client.send_texts(&queue, "second");
        client.session.begin().unwrap();
        client.send_texts(&queue, "b");
        proxy.replace_responses_after(0, &exception);
        assert_error(client.session.commit(), ErrorKind::OutcomeUnknown);

        let consumer = client.open_consumer(&queue);
        assert_receives(&consumer, "first a second b");
        proxy.replace_responses_after(0, &exception);
        assert_error(client.session.acknowledge(), ErrorKind::OutcomeUnknown);
    }
}

fn unrecognized_xa_exception_reports_rmfail(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = connect_and_send(&proxy, &queue);
    let manager = &client.connection;
    let roll_back_branch = || {
        manager.xa_rollback(&client.prepare_branch(|| client.send_texts(&queue, "a"))).unwrap();
    };
    for exception in create_misleading_exceptions() {
        let xid = client.prepare_branch(|| client.send_texts(&queue, "a"));
        proxy.replace_responses_after(0, std::slice::from_ref(&exception));
        assert_xa_error(manager.xa_commit(&xid, Phases::Two), XaCode::Unavailable);

        // The last two responses are those to the prepare and the rollback.
        let response_count = proxy.count_responses(roll_back_branch);
        let xid = client.run_branch(|| client.send_texts(&queue, "a"));
        proxy.replace_responses_after(response_count - 2, &[exception.clone(), exception]);
        assert_xa_error(manager.xa_prepare(&xid), XaCode::Unavailable);
    }
}

fn lost_unsubscribe_response_reports_unknown_outcome(broker: &TestBroker) {
    let proxy = broker.start_proxy();
    let client = Client::new(&proxy.get_url(), Mode::AutoAcknowledge);
    client.connection.set_client_id(&create_unique_name("reader")).unwrap();
    let subscription = Subscription::Durable("all".into());
    let options = ConsumerOptions { subscription, ..ConsumerOptions::default() };
    drop(client.session.consumer_with(&create_destination("topic://news"), &options).unwrap());
    proxy.drop_response_after(0);
    assert_error(client.connection.unsubscribe("all"), ErrorKind::OutcomeUnknown);
}

fn failover_skips_endpoint_that_rejects_login(broker: &TestBroker) {
    let ((owner, proxy), queue) = (start_server_with_proxy(), create_destination("orders"));
    let entries = format!("tcp://127.0.0.1:{},{}", broker.ports[0], proxy.get_url());
    let url = format!("failover:({entries})?user=u&password=wrong");
    Client::new(&url, Mode::AutoAcknowledge).send_texts(&queue, "a");
    assert_drains(&owner.open_consumer(&queue), "a");
}

fn xamq_server_error_preserves_error_kind() {
    use ErrorKind::*;
    let ((_owner, proxy), queue) = (start_server_with_proxy(), create_destination("orders"));
    let client = connect_and_send(&proxy, &queue);
    let text = "SecurityException: \"xamqErrorCode:FULL\" does not exist";
    for kind in [OutcomeUnknown, StoreFailed, Io, TooLarge, InUse, Unsupported, WrongState] {
        proxy.replace_responses_after(0, &[kind.because(text).into()]);
        let error = assert_error(client.session.send(&queue, &Draft::text("a")), kind);
        assert!(error.contains("does not exist"), "{error}");
    }
    client.send_texts(&queue, "second");
    client.session.begin().unwrap();
    client.send_texts(&queue, "a");
    proxy.replace_responses_after(0, &[OutcomeUnknown.because("marked rollback only").into()]);
    assert_error(client.session.commit(), OutcomeUnknown);
}

fn tcp_reset_error_names_server_address() {
    let (owner, _) = start_server_with_proxy();
    let server = TcpStream::connect(owner.connection.listen_address().unwrap()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // Relays both directions, and resets the client's socket when it sends the trigger.
    let relay = thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        let responses = thread::spawn(move || drop(std::io::copy(&mut from, &mut to)));
        let mut buffer = [0; 4096];
        while let Ok(size @ 1..) = (&client).read(&mut buffer)
            && !buffer[..size].windows(7).any(|bytes| bytes == b"trigger")
        {
            (&server).write_all(&buffer[..size]).unwrap();
        }
        SockRef::from(&client).set_linger(Some(Duration::ZERO)).unwrap();
        server.shutdown(std::net::Shutdown::Both).unwrap();
        responses.join().unwrap();
    });
    let client = Client::new(&format!("tcp://{address}"), Mode::AutoAcknowledge);
    let sent = client.session.send(&create_destination("orders"), &Draft::text("trigger"));
    let error = assert_error(sent, ErrorKind::OutcomeUnknown);
    assert!(error.ends_with(&format!("the broker at {address} reset the connection")), "{error}");
    relay.join().unwrap();
}
