# Tests ActiveMQ's Java client against `xamq serve` and against ActiveMQ Classic, the test oracle.
# The 6.x client runs the tests as they are written; the 5.x client runs a javax.jms copy on xamq.
#
# ACTIVEMQ_OPTIONS narrows a run: -Dtest=XaTest -Dproducts=XAMQ -Dclients=TCP,FAILOVER.
# -Dxamq.command=PATH tests another build of the `xamq` command.
.PHONY: test-activemq-client test-activemq-client-5 test-activemq-client-6 activemq-client-programs
.PHONY: soak-activemq-client
test-suites: test-activemq-client
test-activemq-client: test-activemq-client-5 test-activemq-client-6
soak: soak-activemq-client

ACTIVEMQ_CLIENT_5 ?= 5.19.9
ACTIVEMQ_CLIENT_6 ?= 6.3.3
# Runs client version $(1) with Maven options $(2), and prints the passed and skipped counts.
# The brokers' logs stay in target/activemq-client/$(1)/processes until the next run.
run_activemq_client_tests = rm -rf $(addprefix target/activemq-client/$(1)/,processes surefire-reports) && \
	MAVEN_OPTS="$$MAVEN_OPTS -XX:TieredStopAtLevel=1 -XX:+UseSerialGC" \
	mvn -B -q -f tests/interop/activemq-client/pom.xml test -Dactivemq.version=$(1) $(2) $(ACTIVEMQ_OPTIONS) && \
	grep -h '^Tests run' target/activemq-client/$(1)/surefire-reports/*.txt
ACTIVEMQ_JAVAX = $(CURDIR)/target/activemq-client/javax
ACTIVEMQ_JAVAX_OPTIONS = -Dsources=$(ACTIVEMQ_JAVAX) -Dspring.version=5.3.39 -Dpooled-jms.version=2.0.8 \
	-Dproducts=XAMQ -Dclients=TCP,FAILOVER -DexcludedGroups=differential

activemq-client-programs:
	$(CARGO) build --locked --all-features --bin xamq --example activemq-client-host

test-activemq-client-6: activemq-client-programs brokers
	$(call run_activemq_client_tests,$(ACTIVEMQ_CLIENT_6))

test-activemq-client-5: activemq-client-programs
	rm -rf $(ACTIVEMQ_JAVAX) && mkdir -p $(ACTIVEMQ_JAVAX)
	cp -R tests/interop/activemq-client/src/test/java/. $(ACTIVEMQ_JAVAX)
	find $(ACTIVEMQ_JAVAX) -name '*.java' -exec sed -i 's/jakarta\.jms/javax.jms/' {} +
	$(call run_activemq_client_tests,$(ACTIVEMQ_CLIENT_5),$(ACTIVEMQ_JAVAX_OPTIONS))

# Runs only the differential test. SEED=n SCENARIOS=1 replays one seed.
SEED ?= 0
SCENARIOS ?= 2000

soak-activemq-client: activemq-client-programs brokers
	$(call run_activemq_client_tests,$(ACTIVEMQ_CLIENT_6),-Dtest=DifferentialTest -Dseed=$(SEED) -Dseed.count=$(SCENARIOS))
