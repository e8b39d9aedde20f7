/** The JMS provider and XA resource of xamq. */
// The javax.jms flavour's API is an automatic module.
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"})
module io.xamq {
  requires transitive jakarta.messaging;
  requires transitive java.naming;
  requires transitive java.transaction.xa;

  exports io.xamq.jms;
}
