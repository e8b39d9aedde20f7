//! A program that depends on xamq, and on POSIX's `mq_send` too.

use std::error::Error;

use xamq::xa::{End, Phases, Start};
use xamq::{Connection, Draft, ErrorKind, Mode, Xid};

fn main() -> Result<(), Box<dyn Error>> {
    let (orders, xid) = ("orders".parse()?, Xid::new(1, b"order", b"")?);
    let connection = Connection::connect("./data")?;
    let session = connection.session(Mode::XaOnly)?;
    session.xa_start(&xid, Start::New)?;
    session.send(&orders, &Draft::text("two coffees"))?;
    session.xa_end(&xid, End::Success)?;
    connection.xa_prepare(&xid)?;
    drop(connection);

    let connection = Connection::connect("./data")?;
    connection.xa_commit(&xid, Phases::Two)?;
    for delivery in connection.browse(&orders, None)? {
        println!("{}", delivery?.message.text().unwrap_or_default());
    }

    // A build without features refuses the URLs that need one.
    for url in ["tcp://127.0.0.1:0", "mem:served?listen=tcp://127.0.0.1:0"] {
        assert_eq!(Connection::connect(url).unwrap_err().kind(), ErrorKind::Unsupported);
    }

    // SAFETY: the message is as long as its size says.
    let result = unsafe { libc::mq_send(-1, c"x".as_ptr(), 1, 0) };
    let cause = std::io::Error::last_os_error().raw_os_error();
    assert_eq!((result, cause), (-1, Some(libc::EBADF)));
    Ok(())
}
