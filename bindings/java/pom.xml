<?xml version="1.0" encoding="UTF-8"?>
<!-- Build with `make jar`, which first copies the native library to target/java/native. -->
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.xamq</groupId>
  <artifactId>xamq</artifactId>
  <version>1.0.0</version>
  <name>xamq</name>
  <description>An embedded transactional message queue: the JMS provider and XA resource</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <jms.version>3.1.0</jms.version>
    <xamq.root>${project.basedir}/../..</xamq.root>
  </properties>

  <dependencies>
    <dependency>
      <groupId>jakarta.jms</groupId>
      <artifactId>jakarta.jms-api</artifactId>
      <version>${jms.version}</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.5</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${xamq.root}/target/java/build</directory>
    <resources>
      <resource>
        <directory>${xamq.root}/target/java/native</directory>
        <targetPath>io/xamq/jms/native</targetPath>
      </resource>
      <resource>
        <directory>${xamq.root}</directory>
        <includes>
          <include>LICENSE</include>
        </includes>
        <targetPath>META-INF</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.5.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
            <!-- Inline StringBuilder calls avoid the start-up cost of invokedynamic. -->
            <arg>-XDstringConcat=inline</arg>
          </compilerArgs>
          <!-- The tests compile and run on the class path. -->
          <useModulePath>false</useModulePath>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <argLine>
            -Xcheck:jni -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
            -XX:+UnlockDiagnosticVMOptions -XX:+LogVMOutput -XX:LogFile=${project.build.directory}/jvm.log
          </argLine>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <useModulePath>false</useModulePath>
          <failIfNoTests>true</failIfNoTests>
          <systemPropertyVariables>
            <xamq.root>${xamq.root}</xamq.root>
            <xamq.version>${project.version}</xamq.version>
            <jms.version>${jms.version}</jms.version>
            <junit.jupiter.execution.timeout.default>60 s</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.5.1</version>
        <configuration>
          <archive>
            <!-- Inflating the library would slow every start. -->
            <compress>false</compress>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
        <version>3.4.0</version>
        <configuration>
          <excludeResources>true</excludeResources>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
        <version>3.12.0</version>
        <configuration>
          <doclint>all,-missing</doclint>
          <detectJavaApiLink>false</detectJavaApiLink>
          <quiet>true</quiet>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.4</version>
      </plugin>
    </plugins>
  </build>
</project>
