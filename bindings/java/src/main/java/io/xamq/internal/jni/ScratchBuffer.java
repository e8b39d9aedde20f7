package io.xamq.internal.jni;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Encoder;
import io.xamq.internal.codec.XamqXid;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A direct buffer that passes a message or an Xid in one native call; {@code src/jni} documents the
 * layouts. A buffer is acquired for one call, so the number of buffers grows with the number of
 * concurrent calls, not of sessions.
 */
public final class ScratchBuffer implements AutoCloseable {
  private static final int CAPACITY_BYTES = 64 << 10;
  private static final int DELIVERY_COUNT_OFFSET = 4;
  private static final int RECEIVED_MESSAGE_OFFSET = 8;
  private static final int SLOT_COUNT = 64;

  /**
   * The first buffer that a thread tries, indexed by thread id. An acquired buffer stays in its
   * slot, because storing a reference would add a GC write barrier to each call.
   */
  private static final ScratchBuffer[] RESIDENT_BUFFERS = new ScratchBuffer[SLOT_COUNT];

  /** The idle non-resident buffers. Weak references let the GC free them after a burst of calls. */
  private static final ConcurrentLinkedQueue<WeakReference<ScratchBuffer>> SPARE_BUFFERS =
      new ConcurrentLinkedQueue<>();

  private final ByteBuffer buffer =
      ByteBuffer.allocateDirect(CAPACITY_BYTES).order(ByteOrder.LITTLE_ENDIAN);
  private final Encoder headers = new Encoder();
  private final AtomicBoolean acquired = new AtomicBoolean();
  private final WeakReference<ScratchBuffer> weakSelf = new WeakReference<>(this);
  private final boolean resident;
  final long address = Native.getBufferAddress(buffer);

  private ScratchBuffer(boolean resident) {
    this.resident = resident;
  }

  public static ScratchBuffer acquire() {
    int slot = (int) (Thread.currentThread().getId() & (SLOT_COUNT - 1));
    ScratchBuffer scratch = RESIDENT_BUFFERS[slot];
    if (scratch == null) {
      // Final fields make the unsynchronized publication safe. If two threads fill the slot, one
      // buffer becomes garbage.
      RESIDENT_BUFFERS[slot] = scratch = new ScratchBuffer(true);
    }
    return scratch.acquired.compareAndSet(false, true) ? scratch : acquireSpare();
  }

  private static ScratchBuffer acquireSpare() {
    for (WeakReference<ScratchBuffer> spare; (spare = SPARE_BUFFERS.poll()) != null; ) {
      ScratchBuffer scratch = spare.get();
      if (scratch != null) {
        return scratch;
      }
    }
    return new ScratchBuffer(false);
  }

  /** Acquires a buffer and writes {@code xid} to it. The library rejects a truncated Xid. */
  static ScratchBuffer acquireWithXid(XamqXid xid) {
    ScratchBuffer scratch = acquire();
    xid.copyTo(scratch.buffer);
    return scratch;
  }

  @Override
  public void close() {
    headers.clear(CAPACITY_BYTES);
    if (resident) {
      acquired.setRelease(false);
    } else {
      SPARE_BUFFERS.add(weakSelf);
    }
  }

  public Encoder getHeaderEncoder() {
    return headers;
  }

  /**
   * Copies {@code encodedHeaders} and {@code body} into the buffer, and returns whether they fit.
   */
  boolean tryPutMessage(ByteSlice encodedHeaders, ByteSlice body) {
    if (body.size() > CAPACITY_BYTES - encodedHeaders.size()) {
      return false;
    }
    buffer.put(0, encodedHeaders.bytes(), 0, encodedHeaders.size());
    buffer.put(encodedHeaders.size(), body.bytes(), body.offset(), body.size());
    return true;
  }

  /**
   * Returns field {@code index} of the last send's stamp: the low and the high half of the message
   * id, the timestamp, the expiration and the delivery time.
   */
  public long getStampField(int index) {
    return buffer.getLong(index * Long.BYTES);
  }

  /**
   * Returns the encoded message of the last receive or browse, or null if there was none.
   *
   * @param largeMessage the return value of that call
   */
  public byte[] readMessage(byte[] largeMessage) {
    int size = buffer.getInt(0);
    if (size == 0 || largeMessage != null) {
      return largeMessage;
    }
    byte[] encoded = new byte[size];
    buffer.get(RECEIVED_MESSAGE_OFFSET, encoded);
    return encoded;
  }

  /** Returns the delivery count of the message of {@link #readMessage}. */
  public int getDeliveryCount() {
    return buffer.getInt(DELIVERY_COUNT_OFFSET);
  }
}
