package io.xamq.jms;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Hashtable;
import java.util.Map;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingException;
import javax.naming.OperationNotSupportedException;

/**
 * A flat, read-only JNDI context. It is a dynamic proxy, because most methods of {@link Context}
 * only throw {@link OperationNotSupportedException}.
 */
final class ReadOnlyContext implements InvocationHandler {
  private static final String DYNAMIC_QUEUES = "dynamicQueues/";
  private static final String DYNAMIC_TOPICS = "dynamicTopics/";

  private final Map<String, Object> bindings;
  private final Hashtable<?, ?> environment;

  private ReadOnlyContext(Map<String, Object> bindings, Hashtable<?, ?> environment) {
    this.bindings = bindings;
    this.environment = environment;
  }

  static Context createProxy(Map<String, Object> bindings, Hashtable<?, ?> environment) {
    return (Context)
        Proxy.newProxyInstance(
            ReadOnlyContext.class.getClassLoader(),
            new Class<?>[] {Context.class},
            new ReadOnlyContext(bindings, environment));
  }

  @Override
  public Object invoke(Object context, Method method, Object[] arguments) throws NamingException {
    return switch (method.getName()) {
      case "lookup", "lookupLink" -> lookUpName(context, arguments[0].toString());
      case "getEnvironment" -> environment.clone();
      case "getNameInNamespace" -> "";
      case "getNameParser" -> (NameParser) CompositeName::new;
      case "equals" -> context == arguments[0];
      case "hashCode" -> hashCode();
      case "toString" -> "xamq's JNDI context";
      // Objects that were looked up remain usable after the context is closed.
      case "close" -> null;
      default ->
          throw new OperationNotSupportedException(
              "Context."
                  + method.getName()
                  + " is not supported: xamq's JNDI context allows only lookups");
    };
  }

  private Object lookUpName(Object context, String name) throws NamingException {
    if (name.isEmpty()) {
      return context;
    } else if (bindings.containsKey(name)) {
      return bindings.get(name);
    } else if (name.startsWith(DYNAMIC_QUEUES)) {
      return new XamqQueue(name.substring(DYNAMIC_QUEUES.length()));
    } else if (name.startsWith(DYNAMIC_TOPICS)) {
      return new XamqTopic(name.substring(DYNAMIC_TOPICS.length()));
    }
    throw new NameNotFoundException(name);
  }
}
