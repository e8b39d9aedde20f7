package io.xamq.ecosystem;

import static io.xamq.ecosystem.StalledService.listCases;
import static org.assertj.core.api.Assertions.assertThat;

import example.boot.OrderApplication;
import example.narayana.OrderService;
import io.xamq.ecosystem.StalledService.CrashCase;
import io.xamq.ecosystem.StalledService.CrashPoint;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Tests that each example recovers from a SIGKILL at every point of two-phase commit. */
@Execution(ExecutionMode.CONCURRENT)
class CrashTest extends ExampleFixture {
  /** The code of Narayana's warning for a branch that had committed before the kill. */
  private static final String RESOURCE_NOT_FOUND = "ARJUNA016037";

  @BeforeEach
  void killAtEveryPoint() throws Exception {
    sendTexts("orders", listCases().stream().map(CrashCase::formatItem).toArray(String[]::new));
    ChildJvm service = startProgram(StalledService.class);
    service.awaitOutput("all stalled");
    service.close();
    service.assertExitStatus(ChildJvm.KILLED);

    for (CrashCase crashCase : listCases()) {
      List<String> calls =
          List.of(
              "prepare " + crashCase.first(),
              "prepare " + crashCase.second(),
              "commit " + crashCase.first(),
              "commit " + crashCase.second());
      assertThat(service.readOutput())
          .contains(
              crashCase.formatItem()
                  + ": "
                  + calls.subList(0, crashCase.point().completedCallCount));
    }
    // For each resource: three points when it is enlisted first, and three when it is second.
    assertThat(countInDoubtBranches()).isEqualTo(6);
    assertThat(database.countInDoubtBranches()).isEqualTo(6);
  }

  /** Asserts that recovery committed the decided transactions, and that the others were retried. */
  private void assertEveryOrderAppliedOnce() throws Exception {
    assertThat(database.listRows())
        .containsExactlyInAnyOrderElementsOf(
            listCases().stream().map(CrashTest::formatExpectedRow).toList());
    assertThat(browseTexts("replies"))
        .containsExactlyInAnyOrderElementsOf(
            listCases().stream().map(crashCase -> "accepted " + crashCase.formatItem()).toList());
    assertThat(browseTexts("orders")).isEmpty();
    assertThat(countInDoubtBranches()).isZero();
    assertThat(database.countInDoubtBranches()).isZero();
  }

  private static String formatExpectedRow(CrashCase crashCase) {
    boolean decided = crashCase.point().compareTo(CrashPoint.AFTER_DECISION) >= 0;
    return crashCase.formatItem() + (decided ? "/1" : "/2");
  }

  @Test
  void narayanaExampleRecoversAndAppliesEveryOrderOnce() throws Exception {
    ChildJvm service = startProgram(OrderService.class);
    service.assertExitStatus(0);
    assertThat(service.readOutput()).contains("orders taken: 6", RESOURCE_NOT_FOUND);
    assertEveryOrderAppliedOnce();
  }

  @Test
  void bootExampleRecoversAndDeadLettersInvalidOrder() throws Exception {
    String rejectedByPostgres = "nul \0";
    sendTexts("orders", rejectedByPostgres);
    ChildJvm application =
        startProgram(
            OrderApplication.class,
            "-Dnarayana.periodic-recovery-period=1",
            "-Dnarayana.recovery-backoff-period=1",
            "-DJTAEnvironmentBean.orphanSafetyInterval=500",
            "-DCoordinatorEnvironmentBean.transactionStatusManagerEnable=false");
    application.awaitOutput("Started OrderApplication");
    waitUntilAsserted(
        () -> {
          assertEveryOrderAppliedOnce();
          assertThat(browseTexts("DLQ.orders")).containsExactly(rejectedByPostgres);
        });
    releaseStore();
    application.terminate();
    application.assertExitStatus(ChildJvm.TERMINATED);
    assertEveryOrderAppliedOnce();
  }
}
