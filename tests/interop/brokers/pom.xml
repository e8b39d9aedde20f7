<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.xamq</groupId>
    <artifactId>xamq-interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>xamq-test-brokers</artifactId>
  <packaging>pom</packaging>
  <description>Starts ActiveMQ Classic or Artemis on loopback for the tests</description>

  <properties>
    <repository>../../..</repository>
  </properties>

  <!-- Artemis needs another version of ActiveMQ's client, so each broker has its own class path. -->
  <modules>
    <module>classic</module>
    <module>artemis</module>
  </modules>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>${slf4j.version}</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${project.basedir}/${repository}/target/brokers/${project.artifactId}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
            <configuration>
              <outputDirectory>${project.build.directory}/lib</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
