package io.xamq.activemqclient;

import javax.transaction.xa.Xid;

/** A minimal application-defined Xid, which does not override {@code equals}. */
final class PlainXid implements Xid {
  private final int formatId;
  private final byte[] gtrid;
  private final byte[] bqual;

  PlainXid(int formatId, byte[] gtrid, byte[] bqual) {
    this.formatId = formatId;
    this.gtrid = gtrid;
    this.bqual = bqual;
  }

  @Override
  public int getFormatId() {
    return formatId;
  }

  @Override
  public byte[] getGlobalTransactionId() {
    return gtrid;
  }

  @Override
  public byte[] getBranchQualifier() {
    return bqual;
  }
}
