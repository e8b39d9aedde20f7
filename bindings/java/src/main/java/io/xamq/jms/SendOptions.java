package io.xamq.jms;

import io.xamq.internal.util.Errors;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** The delivery mode, priority, time to live and delivery delay of one send. */
record SendOptions(int deliveryMode, int priority, long timeToLiveMs, long delayMs) {
  static final SendOptions DEFAULT =
      new SendOptions(
          Message.DEFAULT_DELIVERY_MODE,
          Message.DEFAULT_PRIORITY,
          Message.DEFAULT_TIME_TO_LIVE,
          Message.DEFAULT_DELIVERY_DELAY);

  static SendOptions of(int deliveryMode, int priority, long timeToLiveMs, long delayMs)
      throws JMSException {
    if (deliveryMode != DeliveryMode.PERSISTENT && deliveryMode != DeliveryMode.NON_PERSISTENT) {
      throw Errors.createInvalidArgumentException(
          "deliveryMode must be NON_PERSISTENT (1) or PERSISTENT (2), got " + deliveryMode);
    } else if (priority < 0 || priority > 9) {
      throw Errors.createInvalidArgumentException("priority must be from 0 to 9, got " + priority);
    } else if (timeToLiveMs < 0) {
      throw Errors.createInvalidArgumentException("timeToLive must be >= 0, got " + timeToLiveMs);
    } else if (delayMs < 0) {
      throw Errors.createInvalidArgumentException("deliveryDelay must be >= 0, got " + delayMs);
    }
    return new SendOptions(deliveryMode, priority, timeToLiveMs, delayMs);
  }
}
