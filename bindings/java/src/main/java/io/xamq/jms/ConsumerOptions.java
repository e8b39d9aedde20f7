package io.xamq.jms;

/**
 * The selector and subscription settings of a consumer.
 *
 * @param subscriptionName the name of a shared or durable subscription, or null
 */
record ConsumerOptions(
    String selector, boolean noLocal, String subscriptionName, boolean shared, boolean durable) {
  ConsumerOptions {
    selector = selector == null || selector.isEmpty() ? null : selector;
    // Pass a missing name as "", so that the library reports the error.
    subscriptionName = subscriptionName == null && (shared || durable) ? "" : subscriptionName;
  }

  static ConsumerOptions of(String selector, boolean noLocal) {
    return new ConsumerOptions(selector, noLocal, null, false, false);
  }

  static ConsumerOptions forDurableSubscription(
      String subscriptionName, String selector, boolean noLocal) {
    return new ConsumerOptions(selector, noLocal, subscriptionName, false, true);
  }

  static ConsumerOptions forSharedSubscription(
      String subscriptionName, String selector, boolean durable) {
    return new ConsumerOptions(selector, false, subscriptionName, true, durable);
  }
}
