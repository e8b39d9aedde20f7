#!/bin/sh
# Builds the examples as a Maven project outside the checkout, against the installed jar, and runs
# one with that jar as a named module. Takes xamq's version.
set -eu
here=$(dirname "$(realpath "$0")")
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cd "$project"

mkdir -p src/main/java
cp "$here/pom.xml" .
cp "$here"/../../../../../examples/java/*.java src/main/java
mvn -B -q -Dxamq.version="$1" compile dependency:build-classpath -Dmdep.outputFile=jars
java -Xcheck:jni --module-path "$(cat jars)" --add-modules io.xamq,jakarta.messaging \
    -cp target/classes XaTransaction ./data > output
printf 'prepare: 0\nreceived: sent in a branch\n' | diff - output
