package io.xamq.internal.jni;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ScratchBufferTest {
  private static List<WeakReference<ScratchBuffer>> acquireAndReleaseBuffers(int count) {
    List<ScratchBuffer> buffers = Stream.generate(ScratchBuffer::acquire).limit(count).toList();
    buffers.forEach(ScratchBuffer::close);
    return buffers.stream().map(WeakReference::new).toList();
  }

  @Test
  void spareBuffersAreGarbageCollected() {
    List<WeakReference<ScratchBuffer>> buffers = acquireAndReleaseBuffers(100);
    System.gc();
    long retainedCount = buffers.stream().filter(buffer -> buffer.get() != null).count();
    assertTrue(retainedCount <= 1, "retained " + retainedCount);
  }
}
