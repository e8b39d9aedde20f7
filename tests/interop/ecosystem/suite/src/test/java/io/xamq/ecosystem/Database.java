package io.xamq.ecosystem;

import example.narayana.Orders;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.postgresql.xa.PGXADataSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A new database in the temporary cluster, which isolates recovery from other tests' branches. */
final class Database {
  private static final AtomicInteger DATABASE_COUNT = new AtomicInteger();

  final Map<String, String> environment = new HashMap<>(System.getenv());
  final PGXADataSource source;
  private final JdbcTemplate sql;

  Database() throws SQLException {
    String name = "shop" + DATABASE_COUNT.incrementAndGet();
    synchronized (Database.class) {
      createJdbcTemplate(Orders.database(environment)).execute("create database " + name);
    }
    environment.put("PGDATABASE", name);
    source = Orders.database(environment);
    sql = createJdbcTemplate(source);
  }

  private static JdbcTemplate createJdbcTemplate(PGXADataSource source) {
    return new JdbcTemplate(
        new DriverManagerDataSource(source.getUrl(), source.getUser(), source.getPassword()));
  }

  /** Makes PostgreSQL fail the prepare of a transaction that inserts a duplicate item. */
  void addDeferredUniqueConstraint() {
    sql.execute("alter table orders add unique (item) deferrable initially deferred");
  }

  /** Returns each row as "ITEM/DELIVERY_COUNT". */
  List<String> listRows() {
    return sql.queryForList("select item || '/' || delivery from orders", String.class);
  }

  int countInDoubtBranches() {
    return sql.queryForObject(
        "select count(*) from pg_prepared_xacts where database = current_database()",
        Integer.class);
  }
}
