//! `mq_browser`: reading messages without consuming them.

use super::*;

/// An iterator over messages in delivery order that does not consume them.
pub struct mq_browser(ProcessBound<Mutex<Browser>>);

unsafe fn deref_browser<'a>(browser: *const mq_browser) -> Result<&'a Mutex<Browser>> {
    deref_pointer(browser, "browser")?.0.get_value()
}

pub fn into_raw_browser(browser: Browser) -> *mut mq_browser {
    into_raw_handle(mq_browser(ProcessBound::new(Mutex::new(browser))))
}

/// Stores in `*out` a browser over the deliverable messages of the queue `destination` that match
/// `selector`. `selector` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_browser_open(
    connection: *mut mq_connection,
    destination: *const c_char,
    selector: *const c_char,
    out: *mut *mut mq_browser,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let selector = read_optional_str(selector, "selector")?;
        let connection = deref_connection(connection)?;
        connection.browse(&read_destination(destination)?, selector).map(into_raw_browser)
    })
}

/// Stores the next message of `browser` in `*out`, or NULL after the last message. Free the
/// message with `mq_message_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_browser_next(
    browser: *mut mq_browser,
    out: *mut *mut mq_message,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let delivery = deref_browser(browser)?.lock().next().transpose()?;
        Ok(delivery.map(mq_message::from).map(into_raw_handle).unwrap_or_default())
    })
}

/// Frees `browser`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_browser_free(browser: *mut mq_browser) {
    free_handle(browser);
}
