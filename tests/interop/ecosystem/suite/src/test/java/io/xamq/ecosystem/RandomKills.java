package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import example.narayana.OrderService;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Kills the running example at random times, for {@code make soak}. The class name has no "Test"
 * suffix, so {@code make test} skips it.
 */
class RandomKills extends ExampleFixture {
  private static final int KILL_COUNT = 40;
  private static final int BACKLOG = 1000;

  private final List<String> items = new ArrayList<>();

  private void fillBacklog(int applied) {
    int before = items.size();
    while (items.size() < applied + BACKLOG) {
      items.add("item " + items.size());
    }
    sendTexts("orders", items.subList(before, items.size()).toArray(String[]::new));
  }

  @Test
  @Timeout(value = 20, unit = TimeUnit.MINUTES)
  void everyOrderIsAppliedOnce() throws Exception {
    var random = new Random(1);
    int killsInDoubt = 0;
    for (int kill = 0; kill < KILL_COUNT; kill++) {
      int applied = database.listRows().size();
      fillBacklog(applied);
      ChildJvm service = startProgram(OrderService.class);
      // Recovery alone may add one row, so this waits for two.
      waitUntilAsserted(() -> assertThat(database.listRows()).hasSizeGreaterThan(applied + 1));
      Thread.sleep(random.nextInt(50));
      service.close();
      service.assertExitStatus(ChildJvm.KILLED);
      killsInDoubt += Integer.signum(countInDoubtBranches() + database.countInDoubtBranches());
    }
    startProgram(OrderService.class).assertExitStatus(0);

    System.out.printf("%d kills, %d in doubt, %d orders%n", KILL_COUNT, killsInDoubt, items.size());
    assertThat(killsInDoubt).isPositive();
    assertThat(database.listRows())
        .map(row -> row.split("/")[0])
        .containsExactlyInAnyOrderElementsOf(items);
    assertThat(browseTexts("replies"))
        .isEqualTo(items.stream().map(item -> "accepted " + item).toList());
    assertDrained("orders");
    assertThat(countInDoubtBranches() + database.countInDoubtBranches()).isZero();
  }
}
