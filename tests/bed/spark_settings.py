"""What Spark is told of each part of the test bed: no more than a user would tell it."""

import pyspark

from bed.jars import jars

ON_LOOPBACK = {
    "spark.ui.enabled": "false",
    "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
    "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
}


def s3a_settings(store):
    hadoop_settings = {f"spark.hadoop.{key}": value for key, value in store.hadoop_settings.items()}
    return hadoop_settings | {"spark.jars": _in_place(jars("s3a"))}


def table_format_settings(warehouse):
    """Delta Lake, Hudi, and Iceberg with the catalog `lake`. Empty if pom.xml has none for this Spark."""
    release = ".".join(pyspark.__version__.split(".")[:2])
    if release not in ("3.5", "4.1"):
        return {}
    return {
        "spark.jars": _in_place(jars(f"table-formats-{release}")),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": f"file://{warehouse}",
        # Hudi's writer asks for it.
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    }


def write_spark_defaults(folder, settings):
    """Gives the variables that lead Spark to them."""
    (folder / "spark-defaults.conf").write_text(
        "".join(f"{key} {value}\n" for key, value in settings.items())
    )
    return {"SPARK_CONF_DIR": str(folder), "SPARK_LOCAL_IP": "127.0.0.1"}


def _in_place(paths):
    # With this scheme Spark does not copy a jar, and AWS's is over 600 MB.
    return ",".join(f"local:{path}" for path in paths)
