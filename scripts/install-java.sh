#!/bin/sh
# Install a Java for Spark: into .venv with conda if there is one, or else with apt.
has_java() { .venv/bin/python -m mapwatch.spark.java >/dev/null 2>&1; }

for conda in micromamba mamba conda; do
  command -v "$conda" >/dev/null || continue
  echo "Installing Java 25 into .venv/java with $conda." >&2
  "$conda" create --yes --quiet --prefix "$PWD/.venv/java" --override-channels \
    --channel conda-forge openjdk=25 >/dev/null
  has_java && exit 0
done

if command -v apt-get >/dev/null; then
  [ "$(id -u)" = 0 ] && as_root="" || as_root="sudo -n"
  if $as_root apt-get update -qq 2>/dev/null; then
    for version in 25 21 17; do
      echo "Installing Java $version with apt." >&2
      $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq "openjdk-$version-jre-headless" >/dev/null
      has_java && exit 0
    done
  fi
fi

# Fails, and prints the commands to run by hand.
exec .venv/bin/python -m mapwatch.spark.java
