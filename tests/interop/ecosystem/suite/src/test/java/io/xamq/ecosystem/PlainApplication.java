package io.xamq.ecosystem;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.SendTo;

/** An application that uses only the starter. It sends itself an order and prints the reply. */
@EnableAutoConfiguration
class PlainApplication {
  @JmsListener(destination = "orders")
  @SendTo("replies")
  String take(String item) {
    return "accepted " + item;
  }

  public static void main(String[] arguments) {
    try (var context = SpringApplication.run(PlainApplication.class)) {
      JmsTemplate template = context.getBean(JmsTemplate.class);
      template.convertAndSend("orders", "tea");
      System.out.println(template.receiveAndConvert("replies"));
    }
  }
}
