package io.xamq.internal.codec;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Deserializes the body of an {@code ObjectMessage}, accepting only the JDK's value and collection
 * types and the classes in {@code trustedPackages}.
 */
public record ObjectDeserializer(List<String> trustedPackages) {
  private static final String ALL_PACKAGES = "*";

  private static final Set<String> VALUE_PACKAGES =
      Set.of("java.math", "java.time", "java.time.chrono", "java.time.zone");
  private static final Set<String> COLLECTION_PACKAGES =
      Set.of("java.util", "java.util.concurrent");
  private static final Set<String> VALUE_CLASSES =
      Set.of(
          "java.lang.Boolean",
          "java.lang.Byte",
          "java.lang.Character",
          "java.lang.Class",
          "java.lang.Double",
          "java.lang.Enum",
          "java.lang.Float",
          "java.lang.Integer",
          "java.lang.Long",
          "java.lang.Number",
          "java.lang.Object",
          "java.lang.Short",
          "java.lang.String",
          "java.lang.String$CaseInsensitiveComparator",
          "java.lang.StringBuffer",
          "java.lang.StringBuilder",
          // The superclass of a proxy, whose interfaces and handler are each checked.
          "java.lang.reflect.Proxy",
          "java.net.URI",
          "java.sql.Date",
          "java.sql.Time",
          "java.sql.Timestamp",
          "java.util.BitSet",
          "java.util.CollSer",
          "java.util.Collections$ReverseComparator",
          "java.util.Collections$ReverseComparator2",
          "java.util.Comparators$NaturalOrderComparator",
          "java.util.Currency",
          "java.util.Date",
          "java.util.EnumSet$SerializationProxy",
          "java.util.Locale",
          "java.util.UUID",
          // The serialized form of ConcurrentHashMap contains the following classes.
          "java.util.concurrent.ConcurrentHashMap$Segment",
          "java.util.concurrent.locks.AbstractOwnableSynchronizer",
          "java.util.concurrent.locks.AbstractQueuedSynchronizer",
          "java.util.concurrent.locks.ReentrantLock",
          "java.util.concurrent.locks.ReentrantLock$NonfairSync",
          "java.util.concurrent.locks.ReentrantLock$Sync");

  /**
   * Limits the length of an array relative to the serialized size. A hash table may legitimately
   * have more buckets than its entries have bytes.
   */
  private static final long MAX_ARRAY_ELEMENTS_PER_BYTE = 16;

  private boolean isTrusted(Class<?> type) {
    if (type.isArray()) {
      return isTrusted(type.getComponentType());
    } else if (Proxy.isProxyClass(type)) {
      return Stream.of(type.getInterfaces()).allMatch(this::isTrusted);
    }
    String packageName = type.getPackageName();
    boolean isCollection =
        Collection.class.isAssignableFrom(type)
            || Map.class.isAssignableFrom(type)
            || Map.Entry.class.isAssignableFrom(type);
    return type.isPrimitive()
        || (type.isInterface() && packageName.startsWith("java."))
        || VALUE_CLASSES.contains(type.getName())
        || VALUE_PACKAGES.contains(packageName)
        || (isCollection && COLLECTION_PACKAGES.contains(packageName))
        || trustedPackages.stream()
            .anyMatch(
                trustedPackage ->
                    trustedPackage.equals(ALL_PACKAGES)
                        || (packageName + ".").startsWith(trustedPackage + "."));
  }

  public Serializable deserialize(ByteSlice serialized) throws JMSException {
    List<String> rejectionReasons = new ArrayList<>();
    ObjectInputFilter filter =
        filterInfo -> {
          if (filterInfo.serialClass() != null && !isTrusted(filterInfo.serialClass())) {
            rejectionReasons.add(
                filterInfo.serialClass().getTypeName()
                    + " is not trusted: add its package to"
                    + " XamqConnectionFactory.setTrustedPackages");
          } else if (filterInfo.arrayLength() > MAX_ARRAY_ELEMENTS_PER_BYTE * serialized.size()) {
            rejectionReasons.add(
                "it declares an array of %d elements; the limit for a body of %d bytes is %d"
                    .formatted(
                        filterInfo.arrayLength(),
                        serialized.size(),
                        MAX_ARRAY_ELEMENTS_PER_BYTE * serialized.size()));
          }
          return rejectionReasons.isEmpty()
              ? ObjectInputFilter.Status.UNDECIDED
              : ObjectInputFilter.Status.REJECTED;
        };
    try (var input = new ContextLoaderInputStream(serialized)) {
      input.setObjectInputFilter(ObjectInputFilter.merge(filter, input.getObjectInputFilter()));
      return (Serializable) input.readObject();
    } catch (IOException | ClassNotFoundException | RuntimeException | StackOverflowError error) {
      Object reason = rejectionReasons.isEmpty() ? error : rejectionReasons.get(0);
      throw Errors.attachCause(
          new MessageFormatException("cannot deserialize the ObjectMessage body: " + reason),
          error);
    }
  }

  /**
   * Resolves classes through the thread's context class loader, because the provider's class loader
   * may not see the application's classes.
   */
  private static final class ContextLoaderInputStream extends ObjectInputStream {
    ContextLoaderInputStream(ByteSlice serialized) throws IOException {
      super(new ByteArrayInputStream(serialized.bytes(), serialized.offset(), serialized.size()));
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass descriptor)
        throws IOException, ClassNotFoundException {
      try {
        return Class.forName(
            descriptor.getName(), false, Thread.currentThread().getContextClassLoader());
      } catch (ClassNotFoundException notInContextLoader) {
        return super.resolveClass(descriptor);
      }
    }

    // Proxy.newProxyInstance would initialize the interfaces before the filter has seen them.
    @Override
    @SuppressWarnings("deprecation")
    protected Class<?> resolveProxyClass(String[] interfaceNames)
        throws IOException, ClassNotFoundException {
      ClassLoader contextLoader = Thread.currentThread().getContextClassLoader();
      ClassLoader proxyLoader = contextLoader;
      Class<?>[] interfaces = new Class<?>[interfaceNames.length];
      try {
        for (int index = 0; index < interfaces.length; index++) {
          interfaces[index] = Class.forName(interfaceNames[index], false, contextLoader);
          // The proxy of a non-public interface must be defined in that interface's loader.
          if (!Modifier.isPublic(interfaces[index].getModifiers())) {
            proxyLoader = interfaces[index].getClassLoader();
          }
        }
      } catch (ClassNotFoundException notInContextLoader) {
        return super.resolveProxyClass(interfaceNames);
      }
      return Proxy.getProxyClass(proxyLoader, interfaces);
    }
  }
}
