package io.xamq.internal.jni;

import java.lang.ref.Cleaner;

/**
 * Owns a Rust value, and frees it when this object becomes unreachable. Closing never frees the
 * value, so a close cannot race with a call on another thread.
 *
 * <p>Subclasses declare instance native methods that take {@link #address}. The JNI reference to
 * {@code this} keeps the handle reachable until such a call returns. A second handle is passed as
 * both its object and its address for the same reason.
 */
public abstract class Handle {
  private static final Cleaner CLEANER = Cleaner.create();

  final long address;

  Handle(long address) {
    this(address, true);
  }

  /**
   * A handle in a static field needs {@code freeWhenUnreachable} false, because a pending cleanup
   * would keep its class loader reachable permanently.
   */
  Handle(long address, boolean freeWhenUnreachable) {
    this.address = address;
    if (freeWhenUnreachable) {
      CLEANER.register(this, () -> Native.freeHandle(address));
    }
  }

  /** Returns the address of {@code handle}, or 0 if {@code handle} is null. */
  static long getAddressOrZero(Handle handle) {
    return handle == null ? 0 : handle.address;
  }

  /**
   * Registers {@code action} to run once: at {@code clean()} on the result, or when this handle
   * becomes unreachable. {@code action} must not reference this handle.
   */
  public final Cleaner.Cleanable registerCleanup(Runnable action) {
    return CLEANER.register(this, action);
  }
}
