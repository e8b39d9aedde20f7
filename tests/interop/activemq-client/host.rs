//! An embedded xamq program for the ActiveMQ client tests: `activemq-client-host URL QUEUE`.
//! Prints `READY` and the listen address of `URL`, if any, replies to the requests in `QUEUE`, and
//! exits when its standard input closes.

use std::error::Error;
use std::{env, io, thread};

use xamq::{Connection, Destination, Draft, MapBuf, Message, Mode, Session, Value};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let connection = Connection::connect(&env::args().nth(1).ok_or("argument URL is missing")?)?;
    let session = connection.session(Mode::AutoAcknowledge)?;
    let requests =
        session.consumer(&env::args().nth(2).ok_or("argument QUEUE is missing")?.parse()?)?;
    println!(
        "READY {}",
        connection.listen_address().map(|address| address.to_string()).unwrap_or_default()
    );
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            connection.close();
        });
        while let Ok(Some(request)) = requests.receive(None) {
            if let Err(error) = reply_to_request(&connection, &session, &request.message) {
                eprintln!("failed to reply to a request: {error}");
            }
        }
    });
    Ok(())
}

fn reply_to_request(connection: &Connection, session: &Session, request: &Message) -> Result {
    let reply_to: Destination = request.reply_to().ok_or("request has no reply-to")?.parse()?;
    match request.message_type() {
        Some("ask back") => {
            let temporary = connection.temporary_queue()?;
            let question = Draft { reply_to: Some(&temporary), ..Draft::text("who is there?") };
            session.send(&reply_to, &question)?;
            let answer = session.consumer(&temporary)?.receive(None)?;
            session.send(
                &reply_to,
                &answer.ok_or("the temporary queue received no reply")?.message.draft(),
            )?;
        }
        _ => {
            let view = describe_body(request);
            let mut properties = MapBuf::from_iter(request.properties().iter());
            properties.push("embeddedView", Value::Text(&view));
            properties.push("embeddedId", Value::Text(&request.id()));
            let copy = Draft { properties: properties.as_map(), ..request.draft() };
            session.send(&reply_to, &copy)?;
        }
    }
    Ok(())
}

/// Formats the kind and body of `message`, as an embedded session decodes them.
fn describe_body(message: &Message) -> String {
    let body = match (message.text(), message.map(), message.stream()) {
        (Some(text), ..) => text.into(),
        (_, Some(map), _) => format!("{map:?}"),
        (.., Some(stream)) => format!("{:?}", stream.collect::<Vec<_>>()),
        _ => hex::encode(message.body()),
    };
    format!("{:?} {body}", message.body_kind())
}
