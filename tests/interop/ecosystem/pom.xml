<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds the starter, the examples and their tests in one run of Maven: make test-ecosystem. -->
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.xamq</groupId>
    <artifactId>xamq-interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>ecosystem</artifactId>
  <packaging>pom</packaging>

  <modules>
    <module>../../../bindings/spring-boot</module>
    <module>../../../examples/java/narayana</module>
    <module>../../../examples/java/spring-boot</module>
    <module>suite</module>
  </modules>
</project>
