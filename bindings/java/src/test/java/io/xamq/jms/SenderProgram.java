package io.xamq.jms;

import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.util.concurrent.CountDownLatch;

/**
 * Sends one message to the store {@code arguments[0]}, and exits without closing its factory. With
 * a second argument, first blocks on standard input.
 */
public final class SenderProgram {
  private SenderProgram() {}

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = new XamqConnectionFactory(arguments[0]).createConnection()) {
      connection.setExceptionListener(Throwable::printStackTrace);
      connection.start();
      Session session = connection.createSession();
      session.createConsumer(session.createQueue("idle")).setMessageListener(System.out::println);
      var sent = new CountDownLatch(1);
      session
          .createProducer(session.createQueue("TEST.FOO"))
          .send(
              session.createTextMessage("hello"),
              new CompletionListener() {
                @Override
                public void onCompletion(Message message) {
                  sent.countDown();
                }

                @Override
                public void onException(Message message, Exception error) {
                  error.printStackTrace();
                }
              });
      sent.await();
      System.out.println("sent");
      if (arguments.length > 1) {
        System.in.read();
      }
    }
  }
}
