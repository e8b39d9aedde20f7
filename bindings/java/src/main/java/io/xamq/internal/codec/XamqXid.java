package io.xamq.internal.codec;

import io.xamq.internal.util.Errors;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Objects;
import javax.transaction.xa.XAException;
import javax.transaction.xa.Xid;

/** An immutable copy of the three fields of an Xid. The library validates them. */
public final class XamqXid implements Xid {
  private static final int GTRID_OFFSET = 12;

  /** The format id, gtrid size and bqual size (4 bytes each), then the gtrid and the bqual. */
  private final byte[] encoded;

  private XamqXid(int formatId, byte[] gtrid, byte[] bqual) {
    encoded = new byte[GTRID_OFFSET + gtrid.length + bqual.length];
    Decoder.INT.set(encoded, 0, formatId);
    Decoder.INT.set(encoded, 4, gtrid.length);
    Decoder.INT.set(encoded, 8, bqual.length);
    System.arraycopy(gtrid, 0, encoded, GTRID_OFFSET, gtrid.length);
    System.arraycopy(bqual, 0, encoded, GTRID_OFFSET + gtrid.length, bqual.length);
  }

  public static XamqXid copyOf(Xid xid) throws XAException {
    if (xid == null) {
      throw Errors.createXaException(XAException.XAER_INVAL, "xid must not be null");
    }
    byte[] empty = ByteSlice.EMPTY.bytes();
    return new XamqXid(
        xid.getFormatId(),
        Objects.requireNonNullElse(xid.getGlobalTransactionId(), empty),
        Objects.requireNonNullElse(xid.getBranchQualifier(), empty));
  }

  public static XamqXid readFrom(Decoder decoder) {
    return new XamqXid(
        (Integer) decoder.readValue(), (byte[]) decoder.readValue(), (byte[]) decoder.readValue());
  }

  /** Writes the encoded Xid at offset 0 of {@code buffer}, truncated to the buffer's capacity. */
  public void copyTo(ByteBuffer buffer) {
    buffer.put(0, encoded, 0, Math.min(encoded.length, buffer.capacity()));
  }

  private int getBqualOffset() {
    return GTRID_OFFSET + (int) Decoder.INT.get(encoded, 4);
  }

  @Override
  public int getFormatId() {
    return (int) Decoder.INT.get(encoded, 0);
  }

  @Override
  public byte[] getGlobalTransactionId() {
    return Arrays.copyOfRange(encoded, GTRID_OFFSET, getBqualOffset());
  }

  @Override
  public byte[] getBranchQualifier() {
    return Arrays.copyOfRange(encoded, getBqualOffset(), encoded.length);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof XamqXid that && Arrays.equals(encoded, that.encoded);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(encoded);
  }

  /** Returns {@code FORMAT_ID:GTRID_HEX:BQUAL_HEX}, the syntax of the {@code xamq} command. */
  @Override
  public String toString() {
    HexFormat hex = HexFormat.of();
    return getFormatId()
        + ":"
        + hex.formatHex(getGlobalTransactionId())
        + ":"
        + hex.formatHex(getBranchQualifier());
  }
}
