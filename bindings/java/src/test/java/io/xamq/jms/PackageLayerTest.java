package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class PackageLayerTest {
  /** The provider's packages, highest first. A package may import only those that follow it. */
  private static final List<String> LAYERS =
      List.of(
          "io.xamq.jms", "io.xamq.internal.jni", "io.xamq.internal.codec", "io.xamq.internal.util");

  @Test
  void packagesImportOnlyLowerLayers() throws IOException {
    Path sourceRoot = Subprocesses.PROJECT_ROOT.resolve("bindings/java/src/main/java");
    try (Stream<Path> paths = Files.walk(sourceRoot.resolve("io"))) {
      for (Path file : paths.filter(Files::isRegularFile).toList()) {
        String packageName = sourceRoot.relativize(file.getParent()).toString().replace('/', '.');
        assertTrue(LAYERS.contains(packageName), packageName + " is missing from LAYERS");
        String source = Files.readString(file);
        for (String higherLayer : LAYERS.subList(0, LAYERS.indexOf(packageName))) {
          assertFalse(source.contains(higherLayer + "."), file + " refers to " + higherLayer);
        }
      }
    }
  }
}
