package io.xamq.jms;

import javax.transaction.xa.Xid;

/**
 * An Xid whose {@code equals} and {@code hashCode} throw, because the provider must not call them.
 */
record PlainXid(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier)
    implements Xid {
  static Xid fromNumber(int number) {
    return new PlainXid(1, new byte[] {(byte) number}, new byte[] {0x02});
  }

  @Override
  public boolean equals(Object other) {
    throw new AssertionError("the provider must not call equals on an application's Xid");
  }

  @Override
  public int hashCode() {
    throw new AssertionError("the provider must not call hashCode on an application's Xid");
  }
}
