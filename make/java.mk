# The JMS provider. `make jar PROFILE=debug` packages the debug library, which builds faster.
JAVA_DIR := target/java
JAR := $(PACKAGE_DIR)/xamq.jar
JAVAX_JAR := $(PACKAGE_DIR)/xamq-javax.jar
SOURCES_JAR := $(PACKAGE_DIR)/xamq-sources.jar
JAVADOC_JAR := $(PACKAGE_DIR)/xamq-javadoc.jar
# Tests install under a separate version, so that they never replace an installed release.
TEST_VERSION = $(VERSION)-test
MVN := mvn -B -q
# Quiet, except for Surefire's counts of the tests that ran and that were skipped.
MVN_TEST := $(MVN) -Dorg.slf4j.simpleLogger.log.org.apache.maven.plugin.surefire=info
# Build tools exit before the optimizing JIT compiler would save time, so disable it.
TOOL_JVM_FLAGS := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
export MAVEN_OPTS ?= $(TOOL_JVM_FLAGS)
JAVAC := javac --release 17 -Xlint:all -Werror
JAVA_NATIVE := $(JAVA_DIR)/native/$(shell uname -s | tr A-Z a-z)-$(shell uname -m)/libxamq.so
JAVA_SOURCES := $(shell find bindings/java/src/main -name '*.java')
JMS_API := $(JAVA_DIR)/lib/jakarta.jms-api-3.1.0.jar
# The run-time class path of a program that uses the jar.
JAVA_CLASSPATH := $(JAR):$(JMS_API)
JAVA_FORMAT := $(JAVA_DIR)/lib/google-java-format-1.28.0-all-deps.jar
ALL_JAVA = $(shell find . -name target -prune -o -name '*.java' -print)

.PHONY: jar jars install-jar install-jars install-test-jar java-tools lint-java format-java
.PHONY: demo-java test-java test-java-units test-java-project
demo: demo-java
lint: lint-java
test-suites: test-java

java-tools:
	@command -v mvn >/dev/null && command -v javac >/dev/null || { \
		echo "Java 17 and Maven are needed: sudo apt-get install openjdk-17-jdk-headless maven"; exit 1; }

fetch_jar = org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy \
	-Dartifact=$(1) -DoutputDirectory=$(abspath $(JAVA_DIR)/lib)
install_jar = install:install-file -Dfile=$(abspath $(1)) -DpomFile=$(abspath $(2))

$(JAVA_FORMAT): | java-tools
	$(MVN) $(call fetch_jar,com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps)

# Replace the library only if it changed, so that the jar is not rebuilt.
$(JAVA_NATIVE): lib
	@mkdir -p $(@D)
	@strip --strip-unneeded -o $(JAVA_DIR)/stripped.so $(LIB_DIR)/libxamq.so
	@cmp -s $(JAVA_DIR)/stripped.so $@ || mv $(JAVA_DIR)/stripped.so $@

# The build id, with which a class loader reuses only a mapping of an identical library.
$(JAVA_NATIVE).id: $(JAVA_NATIVE)
	sha256sum $< | cut -c 1-16 > $@

jar: $(JAR)

$(JAR): $(JAVA_NATIVE).id $(JAVA_SOURCES) bindings/java/pom.xml | java-tools
	$(MVN) -f bindings/java/pom.xml -Dmaven.test.skip package \
		$(call fetch_jar,jakarta.jms:jakarta.jms-api:3.1.0)
	install -D -m 644 $(JAVA_DIR)/build/xamq-$(VERSION).jar $@

# The javax.jms flavour is a copy of the whole project, with the API's package and version replaced.
JAVAX := $(JAVA_DIR)/javax
$(JAVAX)/pom.xml: $(shell find bindings/java/src -name '*.java') bindings/java/pom.xml
	rm -rf $(JAVAX)
	mkdir -p $(JAVAX)
	cp -r bindings/java/src $(JAVAX)
	find $(JAVAX) -name '*.java' -exec sed -i 's/jakarta\.jms/javax.jms/g' {} +
	sed -i 's/jakarta\.messaging/jakarta.jms.api/' $(JAVAX)/src/main/java/module-info.java
	sed -e 's|<artifactId>xamq<|<artifactId>xamq-javax<|' -e 's|<jms.version>.*<|<jms.version>2.0.3<|' \
		-e 's|/\.\./\.\.<|/../../..<|' -e 's|/java/build<|/java/javax/build<|' bindings/java/pom.xml > $@

# The build runs tests, because no other target exercises this jar.
$(JAVAX_JAR): $(JAVAX)/pom.xml $(JAVA_NATIVE).id | java-tools
	$(MVN_TEST) -f $< -Dtest=SimplifiedApiTest,XaTest package
	install -D -m 644 $(JAVAX)/build/xamq-javax-$(VERSION).jar $@

$(SOURCES_JAR) $(JAVADOC_JAR) &: $(JAVA_SOURCES) bindings/java/pom.xml | java-tools
	$(MVN) -f bindings/java/pom.xml source:jar-no-fork javadoc:jar
	install -D -m 644 $(JAVA_DIR)/build/xamq-$(VERSION)-sources.jar $(SOURCES_JAR)
	install -D -m 644 $(JAVA_DIR)/build/xamq-$(VERSION)-javadoc.jar $(JAVADOC_JAR)

jars: jar $(JAVAX_JAR) $(SOURCES_JAR) $(JAVADOC_JAR)

INSTALL_JAR = $(MVN) -f bindings/java/pom.xml $(call install_jar,$(JAR),bindings/java/pom.xml)

# These targets install the jars in the local Maven repository.
install-jar: jar
	$(INSTALL_JAR)

install-test-jar: jar
	$(INSTALL_JAR) -Dversion=$(TEST_VERSION)

install-jars: jars
	$(INSTALL_JAR) -Dsources=$(abspath $(SOURCES_JAR)) -Djavadoc=$(abspath $(JAVADOC_JAR))
	$(MVN) -f $(JAVAX)/pom.xml $(call install_jar,$(JAVAX_JAR),$(JAVAX)/pom.xml)

# `make test-java-units TESTS=XaTest` runs one class. -Xcheck:jni only logs, so grep its log.
test-java: test-java-units test-java-project jars

test-java-units: jar
	$(C_BUILD) bindings/java/src/test/c/interchange.c -o $(JAVA_DIR)/interchange $(C_LINK)
	$(MVN_TEST) -f bindings/java/pom.xml -Dxamq.jar=$(abspath $(JAR)) -Dxamq.libraries=$(LIB_DIR) \
		$(TESTS:%=-Dtest=%) test
	@grep -E 'WARNING|FATAL' $(JAVA_DIR)/build/jvm.log; test $$? = 1

test-java-project: install-test-jar
	bindings/java/src/test/project/run.sh $(TEST_VERSION)

# The other linter is javac -Xlint:all -Werror, which every build of Java code runs.
lint-java: $(JAVA_FORMAT)
	@echo google-java-format --dry-run
	@java $(TOOL_JVM_FLAGS) -jar $(JAVA_FORMAT) --dry-run --set-exit-if-changed $(ALL_JAVA)

format-java: $(JAVA_FORMAT)
	@java $(TOOL_JVM_FLAGS) -jar $(JAVA_FORMAT) --replace $(ALL_JAVA)

demo-java: jar
	$(JAVAC) -cp $(JAVA_CLASSPATH) -d $(JAVA_DIR)/examples examples/java/*.java
	rm -rf $(JAVA_DIR)/demo
	@for example in LocalTransaction XaTransaction Recovery; do \
		echo "== examples/java/$$example.java"; \
		java -cp $(JAVA_CLASSPATH):$(JAVA_DIR)/examples $$example $(JAVA_DIR)/demo || exit; \
	done
