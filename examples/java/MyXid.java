import javax.transaction.xa.Xid;

/** A minimal Xid. xamq calls only these three getters. */
final class MyXid implements Xid {
  private final int formatId;
  private final byte[] gtrid;
  private final byte[] bqual;

  MyXid(int formatId, byte[] gtrid, byte[] bqual) {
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
