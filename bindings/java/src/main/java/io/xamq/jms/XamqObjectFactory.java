package io.xamq.jms;

import java.util.Collections;
import java.util.Hashtable;
import java.util.concurrent.Callable;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.ObjectFactory;

/**
 * Creates connection factories and destinations from JNDI references.
 *
 * <p>A reference to an {@link XamqConnectionFactory} has one address for each setting. A reference
 * to an {@link XamqQueue} or {@link XamqTopic} has the address {@code physicalName}. Other
 * addresses are ignored, because containers add their own.
 */
public final class XamqObjectFactory implements ObjectFactory {
  private static final String PHYSICAL_NAME = "physicalName";

  /** Creates the factory. JNDI calls this constructor by reflection. */
  public XamqObjectFactory() {}

  /**
   * Creates the connection factory or destination that a reference describes.
   *
   * @param object the {@link Reference} to resolve
   * @return the new object, or null if {@code object} is not a reference to a class of this
   *     provider
   * @throws NamingException if a required address is missing or has an invalid value
   */
  @Override
  public Object getObjectInstance(
      Object object, Name name, Context context, Hashtable<?, ?> environment)
      throws NamingException {
    if (!(object instanceof Reference reference)) {
      return null;
    }
    String className = reference.getClassName();
    if (XamqConnectionFactory.class.getName().equals(className)) {
      return createFactory(reference);
    } else if (XamqQueue.class.getName().equals(className)) {
      return new XamqQueue(getPhysicalName(reference));
    } else if (XamqTopic.class.getName().equals(className)) {
      return new XamqTopic(getPhysicalName(reference));
    } else if (XamqDestination.class.getName().equals(className)) {
      String address = getPhysicalName(reference);
      if (!address.contains("://")) {
        throw new ConfigurationException(
            PHYSICAL_NAME + " must have a prefix such as queue://, got " + address);
      }
      return XamqDestination.parseAddress(address, null);
    }
    return null;
  }

  private static XamqConnectionFactory createFactory(Reference reference) throws NamingException {
    var factory = new XamqConnectionFactory();
    for (RefAddr address : Collections.list(reference.getAll())) {
      if (address instanceof TransactionCheckAddress check) {
        factory.setGlobalTransactionCheck(check.getContent());
      } else if (address.getContent() instanceof String value) {
        XamqInitialContextFactory.applySetting(factory, address.getType(), value);
      }
    }
    return factory;
  }

  private static String getPhysicalName(Reference reference) throws NamingException {
    RefAddr address = reference.get(PHYSICAL_NAME);
    if (address != null && address.getContent() instanceof String name) {
      return name;
    }
    throw new ConfigurationException(
        "a reference to " + reference.getClassName() + " needs the address " + PHYSICAL_NAME);
  }

  static Reference createReference(XamqConnectionFactory factory, String password) {
    Reference reference = createEmptyReference(XamqConnectionFactory.class);
    addAddress(reference, "url", factory.getUrl());
    addAddress(reference, "userName", factory.getUserName());
    addAddress(reference, "clientID", factory.getClientID());
    addAddress(reference, "trustedPackages", String.join(",", factory.getTrustedPackages()));
    addAddress(reference, "xaAutoAcknowledge", String.valueOf(factory.isXaAutoAcknowledge()));
    if (password != null) {
      reference.add(new PasswordAddress(password));
    }
    if (factory.getGlobalTransactionCheck() != null) {
      reference.add(new TransactionCheckAddress(factory.getGlobalTransactionCheck()));
    }
    return reference;
  }

  static Reference createReference(XamqDestination destination) {
    boolean permanent = destination instanceof XamqQueue || destination instanceof XamqTopic;
    Reference reference =
        createEmptyReference(permanent ? destination.getClass() : XamqDestination.class);
    addAddress(reference, PHYSICAL_NAME, destination.toString());
    return reference;
  }

  private static Reference createEmptyReference(Class<?> type) {
    return new Reference(type.getName(), XamqObjectFactory.class.getName(), null);
  }

  private static void addAddress(Reference reference, String type, String value) {
    if (value != null) {
      reference.add(new StringRefAddr(type, value));
    }
  }

  /** An address that omits the password from {@link Reference#toString}, and so from logs. */
  private static final class PasswordAddress extends StringRefAddr {
    private static final long serialVersionUID = 1;

    PasswordAddress(String password) {
      super("password", password);
    }

    @Override
    public String toString() {
      return "Type: password\nContent: (hidden)\n";
    }
  }

  /**
   * An address that preserves the global transaction check in an in-memory context. As in the
   * factory, the check is not serialized.
   */
  private static final class TransactionCheckAddress extends RefAddr {
    private static final long serialVersionUID = 1;

    private final transient Callable<Boolean> check;

    TransactionCheckAddress(Callable<Boolean> check) {
      super("globalTransactionCheck");
      this.check = check;
    }

    @Override
    public Callable<Boolean> getContent() {
      return check;
    }
  }
}
