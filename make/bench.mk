# The benchmarks. docs/benchmarks.md describes them and their BENCH_ variables.
.PHONY: bench bench-syncs bench-scale bench-breadth bench-tcp bench-all lint-bench
lint: lint-bench

BENCH := target/bench
BENCH_CC = $(CC) -O2 -std=c11 -D_GNU_SOURCE -Wall -Wextra -Wshadow -Werror -pthread
BENCH_JAVA_SOURCES := $(wildcard benches/java/src/main/java/io/xamq/bench/*.java)
BENCH_PEERS := $(BENCH)/java/classpath $(BENCH)/disk-driver $(BENCH)/sqlite-driver
# xamq is not built when BENCH_WITH names only peers.
BENCH_NEEDS_XAMQ := $(filter-out classic artemis sqlite disk stock-to-classic,$(or $(BENCH_WITH),all))
BENCH_DRIVERS := $(BENCH_PEERS) $(if $(BENCH_NEEDS_XAMQ),jar $(BENCH)/xamq-driver)
BENCH_SQLITE_HINT := || { echo 'If SQLite is missing: apt install libsqlite3-dev'; exit 1; }
BENCH_RUN = BENCH_COMMAND=$(LIB_DIR)/xamq XAMQ_LIBRARY=$(LIB_DIR)/libxamq.so \
	PYTHONPATH=bindings/python/src $(PYTHON) -m benches.harness

bench: $(BENCH_DRIVERS)
	$(BENCH_RUN) commits

bench-syncs: $(BENCH_DRIVERS)
	@command -v strace >/dev/null || { echo 'strace is missing: apt install strace'; exit 1; }
	$(BENCH_RUN) syncs

bench-scale: $(BENCH_DRIVERS)
	$(BENCH_RUN) scale

bench-breadth: $(BENCH_DRIVERS) $(BENCH)/slow_sync.so
	$(BENCH_RUN) breadth

bench-tcp: $(BENCH_DRIVERS)
	$(BENCH_RUN) tcp

# Runs the suites sequentially even under -j, and continues after a failed suite.
bench-all:
	$(MAKE) -j1 --keep-going bench-syncs bench bench-scale bench-breadth bench-tcp

# Compiles the Java and C drivers. lint-java and lint-python check the remaining sources.
lint-bench: $(BENCH)/java/classpath
	$(BENCH_CC) -Iinclude -fsyntax-only benches/c/*.c $(BENCH_SQLITE_HINT)

$(BENCH)/java/classpath: benches/java/pom.xml $(BENCH_JAVA_SOURCES)
	mvn -q -B -f $< compile
	touch $@

$(BENCH)/disk-driver: benches/c/disk.c benches/c/driver.c benches/c/driver.h | $(BENCH)
	$(BENCH_CC) -o $@ $(filter %.c,$^)

$(BENCH)/sqlite-driver: benches/c/sqlite.c benches/c/driver.c benches/c/driver.h | $(BENCH)
	$(BENCH_CC) -o $@ $(filter %.c,$^) -lsqlite3 $(BENCH_SQLITE_HINT)

$(BENCH)/xamq-driver: benches/c/xamq.c benches/c/driver.c lib | $(BENCH)
	$(BENCH_CC) -Iinclude -o $@ $(filter %.c,$^) $(C_LINK)

$(BENCH)/slow_sync.so: benches/c/slow_sync.c | $(BENCH)
	$(BENCH_CC) -shared -fPIC -o $@ $< -ldl

$(BENCH):
	mkdir -p $@
