package io.xamq.ecosystem;

import java.io.IOException;
import java.sql.SQLException;
import org.junit.jupiter.api.BeforeEach;

/** A base class that creates the store and the database that the example programs use. */
abstract class ExampleFixture extends Fixture {
  Database database;

  @BeforeEach
  void createDatabase() throws SQLException {
    database = new Database();
    releaseStore();
  }

  /** Closes the factory's store by setting its URL, so that the next program becomes the owner. */
  void releaseStore() {
    factory.setUrl(directory + "/data/queues");
  }

  ChildJvm startProgram(Class<?> main, String... options) throws IOException {
    releaseStore();
    return closeAfterTest(
        new ChildJvm(
            directory, database.environment, "/com/atomikos/|/pooled-jms/", main, options));
  }
}
