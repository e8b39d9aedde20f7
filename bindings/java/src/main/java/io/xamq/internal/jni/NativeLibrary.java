package io.xamq.internal.jni;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Locale;

/**
 * Loads the Rust library: the file that the system property {@code xamq.library} names, or else a
 * temporary copy of the library in the jar.
 */
public final class NativeLibrary {
  private static final String LIBRARY_PROPERTY = "xamq.library";
  private static final String DIRECTORY_PROPERTY = "xamq.tmpdir";

  private static volatile boolean loaded;

  private NativeLibrary() {}

  /**
   * Loads the library unless it is loaded. Unlike a failed class initializer, this method reports
   * the cause of a failure on every call.
   */
  public static void ensureLoaded() throws JMSException {
    try {
      load();
    } catch (UnsatisfiedLinkError error) {
      throw Errors.attachCause(new JMSException(error.getMessage()), error);
    }
  }

  static void load() {
    if (!loaded) {
      loadOnce();
    }
  }

  private static synchronized void loadOnce() {
    if (loaded) {
      return;
    }
    String library = System.getProperty(LIBRARY_PROPERTY);
    if (library != null) {
      loadFile(Path.of(library).toAbsolutePath());
    } else {
      loadCopy();
    }
    loaded = true;
  }

  // From Java 24, System.load is a restricted method.
  @SuppressWarnings("restricted")
  static void loadFile(Path file) {
    System.load(file.toString());
  }

  private static void loadCopy() {
    String defaultDirectory = System.getProperty("java.io.tmpdir");
    Path directory =
        Path.of(System.getProperty(DIRECTORY_PROPERTY, defaultDirectory)).toAbsolutePath();
    String resource =
        "/io/xamq/jms/native/" + getPlatformName() + "/" + System.mapLibraryName("xamq");
    InputStream bundledLibrary = NativeLibrary.class.getResourceAsStream(resource);
    if (bundledLibrary == null) {
      throw new UnsatisfiedLinkError(
          "the xamq jar has no native library for platform %s; build one and set -D%s=FILE"
              .formatted(getPlatformName(), LIBRARY_PROPERTY));
    }
    try (bundledLibrary;
        var copy = new LibraryCopy(directory, readBuildId(resource))) {
      copy.loadLibrary(bundledLibrary);
    } catch (IOException | UnsatisfiedLinkError cause) {
      String messageFormat =
          "cannot load the xamq library from %s (%s); if that directory is read-only or mounted"
              + " noexec, select another with -D%s=DIRECTORY";
      var error =
          new UnsatisfiedLinkError(messageFormat.formatted(directory, cause, DIRECTORY_PROPERTY));
      error.initCause(cause);
      throw error;
    }
  }

  private static String readBuildId(String libraryResource) throws IOException {
    String resource = libraryResource + ".id";
    try (InputStream buildId = NativeLibrary.class.getResourceAsStream(resource)) {
      if (buildId == null) {
        throw new FileNotFoundException("the xamq jar has no resource " + resource);
      }
      return new String(buildId.readAllBytes(), StandardCharsets.US_ASCII).strip();
    }
  }

  private static String getPlatformName() {
    String osName = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    return osName + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
  }
}
