package io.xamq.activemqclient;

/** The brokers that the tests run against. */
enum Product {
  /** ActiveMQ Classic with KahaDB and the scheduler: the oracle. */
  CLASSIC,
  /** The {@code xamq serve} command. */
  XAMQ
}
