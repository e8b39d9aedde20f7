package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.io.IOException;
import java.io.Serializable;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeserializationTest extends Fixture {
  private static final String HANDLER_PACKAGE = ConstantHandler.class.getPackageName();

  private final ClassLoader originalLoader = Thread.currentThread().getContextClassLoader();

  private record ConstantHandler(String result) implements InvocationHandler, Serializable {
    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) {
      return result;
    }
  }

  @AfterEach
  void restoreContextLoader() {
    Thread.currentThread().setContextClassLoader(originalLoader);
  }

  /** Compiles an interface that only the context class loader can load. */
  private Class<?> defineInterface(String modifier) throws IOException, ClassNotFoundException {
    Path source =
        Files.writeString(
            directory.resolve("Greeter.java"),
            "package app; %s interface Greeter extends java.util.function.Supplier<String> {}"
                .formatted(modifier));
    Subprocesses.compileSources(directory, List.of(source));
    var loader = new URLClassLoader(new URL[] {directory.toUri().toURL()}, originalLoader);
    // Use a child loader, so that the interface's loader is not the context class loader.
    Thread.currentThread().setContextClassLoader(new URLClassLoader(new URL[0], loader));
    return loader.loadClass("app.Greeter");
  }

  private static Object createProxy(Class<?> type) {
    return Proxy.newProxyInstance(
        type.getClassLoader(), new Class<?>[] {type}, new ConstantHandler("hello"));
  }

  private Object sendAndDeserialize(Object body, String... trustedPackages) throws JMSException {
    factory.setTrustedPackages(List.of(trustedPackages));
    connection.close();
    connection = factory.createConnection();
    connection.start();
    session = connection.createSession();
    return sendAndReceive(session.createObjectMessage((Serializable) body)).getObject();
  }

  @ParameterizedTest
  @ValueSource(strings = {"public", ""})
  void proxyOfAContextLoaderInterfaceDeserializes(String modifier) throws Exception {
    Class<?> type = defineInterface(modifier);
    Object received = sendAndDeserialize(createProxy(type), "app", HANDLER_PACKAGE);
    assertTrue(type.isInstance(received));
    assertEquals("hello", ((Supplier<?>) received).get());
  }

  @Test
  void proxyNeedsATrustedInterfaceAndHandler() throws Exception {
    Object proxy = createProxy(defineInterface("public"));
    assertThrowsWithMessage(
        MessageFormatException.class,
        "app.Greeter is not trusted",
        () -> sendAndDeserialize(proxy, HANDLER_PACKAGE));
    assertThrowsWithMessage(
        MessageFormatException.class,
        "ConstantHandler is not trusted",
        () -> sendAndDeserialize(proxy, "app"));
  }

  @Test
  void classObjectsAndArraysDeserializeIfTheirTypeIsTrusted() throws Exception {
    Class<?>[] jdkTypes = {int.class, void.class, long[][].class, String[].class};
    assertArrayEquals(jdkTypes, (Object[]) sendAndDeserialize(jdkTypes));
    Class<?> type = defineInterface("public");
    Object array = Array.newInstance(type, 1, 1);
    assertEquals(array.getClass(), sendAndDeserialize(array, "app").getClass());
    assertThrowsWithMessage(
        MessageFormatException.class,
        "app.Greeter is not trusted",
        () -> sendAndDeserialize(new Class<?>[] {type}));
  }

  @Test
  void stackOverflowInSerializationThrowsFormatException() {
    Object[] nested = {};
    for (int depth = 0; depth < 100_000; depth++) {
      nested = new Object[] {nested};
    }
    Serializable body = nested;
    assertThrowsWithMessage(
        MessageFormatException.class, "StackOverflow", () -> session.createObjectMessage(body));
  }
}
