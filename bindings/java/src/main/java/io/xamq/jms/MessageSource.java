package io.xamq.jms;

/**
 * The connection, session and destination from which a message was read.
 *
 * @param session the session that acknowledges the message, or null if it was browsed
 */
record MessageSource(XamqConnection connection, XamqSession session, XamqDestination destination) {}
