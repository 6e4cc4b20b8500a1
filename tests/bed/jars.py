"""Jars from Maven Central. `mvn` fetches them, since `spark.jars.packages` does not follow its settings."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pyspark

SPARK_HOME = Path(pyspark.__file__).parent
HADOOP_VERSION = next(SPARK_HOME.glob("jars/hadoop-client-api-*")).stem.rpartition("-")[2]
_POM = Path(__file__).with_name("pom.xml")
_LIST_THE_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"


@cache
def jars(profile):
    """The paths of the jars of one profile in pom.xml."""
    with tempfile.NamedTemporaryFile("r") as listed:
        command = ["mvn", "--batch-mode", "--quiet", "--file", _POM, "--activate-profiles", profile]
        command += [f"-Dhadoop.version={HADOOP_VERSION}", f"-Dmdep.outputFile={listed.name}", _LIST_THE_JARS]
        subprocess.run(command, check=True)
        return Path(listed.name).read_text().split(":")
