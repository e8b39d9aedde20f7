package io.xamq.brokers;

import java.io.File;
import java.io.OutputStream;
import java.util.Set;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.ActiveMQSecurityException;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.ServerSession;
import org.apache.activemq.artemis.core.server.impl.ActiveMQServerImpl;
import org.apache.activemq.artemis.core.server.plugin.ActiveMQServerMessagePlugin;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.core.transaction.Transaction;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/**
 * Runs Artemis on loopback until standard input closes: {@code Launcher DIRECTORY PORT}. It prints
 * {@code READY PORT}.
 */
public final class Launcher {
  private static final Role DENIED_SEND_ROLE =
      new Role(
          "barred", true, false, false, false, false, false, false, false, false, false, false,
          false);

  private Launcher() {}

  /** Starts the broker. */
  public static void main(String[] arguments) throws Exception {
    try {
      ActiveMQServer server =
          new ActiveMQServerImpl(
              createConfiguration(arguments[0], arguments[1]), new AccessControl());
      server.registerBrokerPlugin(new MessageTypeFilter());
      server.start();
      System.out.println("READY " + server.getRemotingService().getAcceptor("in").getActualPort());
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (Exception failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static Configuration createConfiguration(String directory, String port) throws Exception {
    Configuration configuration = new ConfigurationImpl();
    configuration.setBrokerInstance(new File(directory));
    return configuration
        .setJMXManagementEnabled(false)
        .setJournalType(JournalType.NIO)
        .setJournalFileSize(2 << 20)
        .setJournalBufferTimeout_NIO(100_000)
        .setMaxDiskUsage(-1)
        .setConnectionTtlCheckInterval(250)
        .addAcceptorConfiguration("in", "tcp://127.0.0.1:" + port + "?protocols=OPENWIRE")
        .addQueueConfiguration(
            QueueConfiguration.of("ActiveMQ.DLQ").setRoutingType(RoutingType.ANYCAST))
        .addAddressSetting(
            "#", new AddressSettings().setDeadLetterAddress(SimpleString.of("ActiveMQ.DLQ")))
        .putSecurityRoles("forbidden.#", Set.of(DENIED_SEND_ROLE));
  }

  /** Rejects messages whose JMSType is "refuse". */
  private static final class MessageTypeFilter implements ActiveMQServerMessagePlugin {
    @Override
    public void beforeSend(
        ServerSession session,
        Transaction transaction,
        Message message,
        boolean direct,
        boolean noAutoCreate)
        throws ActiveMQException {
      if ("refuse".equals(message.getStringProperty("JMSType"))) {
        throw new ActiveMQSecurityException(
            "the message asked to be refused: its JMSType is \"refuse\"");
      }
    }
  }

  /**
   * Accepts anonymous users and the password "secret". Denies every send to {@code forbidden.*}.
   */
  private static final class AccessControl implements ActiveMQSecurityManager {
    @Override
    public boolean validateUser(String user, String password) {
      return user == null || "secret".equals(password);
    }

    @Override
    public boolean validateUserAndRole(
        String user, String password, Set<Role> roles, CheckType check) {
      return roles.stream().noneMatch(check::hasRole);
    }
  }
}
