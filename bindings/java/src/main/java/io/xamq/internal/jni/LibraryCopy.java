package io.xamq.internal.jni;

import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * A temporary file that holds the jar's native library while it is loaded.
 *
 * <p>The library is never unmapped, because its thread-local destructors and fork handlers outlive
 * a class loader. Mappings are reused instead: the JVM accepts a path again once the class loader
 * that loaded it is collected, and the dynamic linker returns the mapping that has that path.
 */
final class LibraryCopy implements AutoCloseable {
  private static final String FILE_PREFIX = "libxamq-copy-";

  /** A copy normally exists for less than a second, so an older file is from a killed process. */
  private static final Duration ABANDONED_AFTER = Duration.ofMinutes(1);

  private static final int MIN_MAPPINGS_FOR_GC = 4;

  /** The handles, their class loader and the JVM's library record each need one collection. */
  private static final int GC_ATTEMPTS = 5;

  /** The file name prefix of all copies of one build of the library. */
  private final String buildPrefix;

  private final Path file;

  /** Creates an empty file in {@code directory}. {@code buildId} is a digest of the library. */
  LibraryCopy(Path directory, String buildId) throws IOException {
    buildPrefix = FILE_PREFIX + buildId + "-";
    // Files.createTempFile would initialize SecureRandom, which delays the first connection.
    String name = buildPrefix + Long.toHexString(ThreadLocalRandom.current().nextLong()) + ".so";
    file =
        Files.createFile(
            directory.resolve(name),
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
  }

  void loadLibrary(InputStream library) throws IOException {
    try (var output = new BufferedOutputStream(Files.newOutputStream(file), 1 << 18)) {
      library.transferTo(output);
    }
    deleteAbandonedCopies();
    if (!reuseMapping()) {
      NativeLibrary.loadFile(file);
    }
  }

  private boolean reuseMapping() throws IOException {
    Set<String> names = findMappedNames();
    // The JVM may otherwise never collect unused class loaders. Collecting only at powers of two
    // limits the mappings to twice the live class loaders, and rarely delays a new class loader.
    boolean shouldCollectGarbage =
        names.size() >= MIN_MAPPINGS_FOR_GC && Integer.bitCount(names.size()) == 1;
    for (int attempt = 0; ; attempt++) {
      for (String name : names) {
        if (tryLoadAs(file.resolveSibling(name))) {
          return true;
        }
      }
      if (!shouldCollectGarbage || attempt == GC_ATTEMPTS) {
        return false;
      }
      System.gc();
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10L << attempt));
    }
  }

  /** Returns the file names under which this process has mapped the same build. */
  private Set<String> findMappedNames() {
    Set<String> names = new LinkedHashSet<>();
    String mappings;
    try {
      mappings = Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1);
    } catch (IOException noProcFileSystem) {
      return names;
    }
    for (String line : mappings.split("\n")) {
      String name = line.substring(line.lastIndexOf('/') + 1);
      if (name.startsWith(buildPrefix)) {
        names.add(name.replace(" (deleted)", ""));
      }
    }
    return names;
  }

  /**
   * Tries to load the copy through a hard link named {@code alias}. Linking fails if {@code alias}
   * exists, so a file that another process wrote is never loaded.
   */
  private boolean tryLoadAs(Path alias) throws IOException {
    try {
      Files.createLink(alias, file);
    } catch (IOException | UnsupportedOperationException unavailable) {
      return false;
    }
    try {
      NativeLibrary.loadFile(alias);
      return true;
    } catch (UnsatisfiedLinkError usedByAnotherClassLoader) {
      return false;
    } finally {
      Files.deleteIfExists(alias);
    }
  }

  /**
   * Deletes the copies that are older than {@link #ABANDONED_AFTER}, by the file system's clock,
   * which may differ from this host's.
   */
  private void deleteAbandonedCopies() {
    long cutoffMs = file.toFile().lastModified() - ABANDONED_AFTER.toMillis();
    File[] copies =
        file.getParent().toFile().listFiles((parent, name) -> name.startsWith(FILE_PREFIX));
    for (File copy : copies == null ? new File[0] : copies) {
      if (copy.lastModified() < cutoffMs) {
        copy.delete();
      }
    }
  }

  @Override
  public void close() throws IOException {
    Files.deleteIfExists(file);
  }
}
