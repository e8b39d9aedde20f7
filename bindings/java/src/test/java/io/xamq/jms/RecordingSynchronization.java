package io.xamq.jms;

import java.io.IOException;
import java.util.List;

class RecordingSynchronization extends Synchronization {
  private final List<String> calls;

  RecordingSynchronization(List<String> calls) {
    this.calls = calls;
  }

  static Synchronization withFailingBeforeCommit(List<String> calls) {
    return new RecordingSynchronization(calls) {
      @Override
      public void beforeCommit() throws IOException {
        throw new IOException("injected beforeCommit failure");
      }
    };
  }

  @Override
  public void beforeEnd() {
    calls.add("beforeEnd");
  }

  @Override
  public void beforeCommit() throws IOException {
    calls.add("beforeCommit");
  }

  @Override
  public void afterCommit() {
    calls.add("afterCommit");
  }

  @Override
  public void afterRollback() {
    calls.add("afterRollback");
  }
}
