/**
 * The JMS provider of xamq, an embedded transactional message queue. Start with {@link
 * io.xamq.jms.XamqConnectionFactory}.
 */
package io.xamq.jms;
