# Builds the ActiveMQ Classic and Artemis launchers, which the Rust tests start on loopback.
.PHONY: brokers
brokers: target/brokers/built
test-rust: brokers

target/brokers/built: tests/interop/pom.xml \
		$(shell find tests/interop/brokers -name pom.xml -o -name '*.java')
	MAVEN_OPTS="$$MAVEN_OPTS -XX:TieredStopAtLevel=1 -XX:+UseSerialGC" \
		mvn -B -q -f tests/interop/brokers/pom.xml compile
	touch $@
