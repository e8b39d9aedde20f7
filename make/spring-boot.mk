# Installs the Spring Boot starter and the provider in the local Maven repository.
.PHONY: install-starter
install-starter: install-jar
	$(MVN) -f bindings/spring-boot/pom.xml install
