"""Start the whole test bed, and run a command with Spark set up for it. See scripts/test-bed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bed.hadoop import hadoop
from bed.s3 import BUCKET, closed_to_the_cloud, s3
from bed.spark_settings import ON_LOOPBACK, s3a_settings, table_format_settings, write_spark_defaults


def main(command):
    os.environ.update(closed_to_the_cloud())
    with tempfile.TemporaryDirectory(prefix="rulesift-bed-") as name:
        folder = Path(name)
        with hadoop(folder / "hadoop", yarn=True) as cluster, s3(folder / "s3") as store:
            parts = [s3a_settings(store), table_format_settings(folder / "warehouse")]
            all_jars = ",".join(part["spark.jars"] for part in parts if part)
            settings = ON_LOOPBACK | parts[0] | parts[1] | {"spark.jars": all_jars}
            variables = write_spark_defaults(cluster.conf, settings) | {"HADOOP_CONF_DIR": str(cluster.conf)}
            print(f"Ready: --master yarn, hdfs:/// ({cluster.url}) and s3a://{BUCKET}/.", file=sys.stderr)
            return subprocess.run(command, env=os.environ | variables).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [os.environ.get("SHELL", "bash")]))
