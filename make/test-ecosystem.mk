# Tests Spring, Spring Boot, pooled-jms, Narayana and Atomikos with a PostgreSQL server.
# `make test-ecosystem TESTS=CrashTest` runs one class.
.PHONY: test-ecosystem soak-ecosystem clean-ecosystem
test-suites: test-ecosystem
soak: soak-ecosystem
clean: clean-ecosystem

soak-ecosystem: TESTS := RandomKills
test-ecosystem soak-ecosystem: install-test-jar
	rm -rf tests/interop/ecosystem/suite/target/run
	tests/support/postgres.sh $(MVN_TEST) -f tests/interop/ecosystem/pom.xml -Dxamq.version=$(TEST_VERSION) \
		$(TESTS:%=-Dtest=% -Dsurefire.failIfNoSpecifiedTests=false) test

clean-ecosystem:
	rm -rf bindings/spring-boot/target examples/java/*/target tests/interop/ecosystem/suite/target
