package io.xamq.internal.util;

import java.lang.System.Logger.Level;

/**
 * Holds the provider's logger. The separate class defers the initialization of the logging
 * framework until the first log call.
 */
public final class Log {
  public static final System.Logger LOGGER = System.getLogger("io.xamq");

  private Log() {}

  public static void logWarning(String message, Throwable cause) {
    LOGGER.log(Level.WARNING, message, cause);
  }
}
