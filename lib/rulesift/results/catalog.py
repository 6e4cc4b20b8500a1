"""Writing rules to a table of Spark's catalog, where a warehouse's users query them."""

from collections.abc import Mapping

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from rulesift.engine.sessions.facts import has_jvm, setting
from rulesift.errors import InputError
from rulesift.progress import stage

# A column's comment travels with the rows in every table format, so it marks a table as ours from the start.
_MARKED_COLUMN = "rule_id"
_MARK = "Written by rulesift. The same rule has the same id in every result."
_SESSION_CATALOG = "spark_catalog"


def check_table(spark: SparkSession, name: str, *, overwrite: bool) -> None:
    """Raise unless the table can be written with nothing lost. Nothing here changes the catalog."""
    namespace = name.rpartition(".")[0]
    try:
        if namespace and not spark.catalog.databaseExists(namespace):
            raise InputError(
                f"The catalog has no database {namespace}, for the table {name}. Create it first."
            )
        if not spark.catalog.tableExists(name):
            return
        comments = {field.name: field.metadata.get("comment") for field in spark.table(name).schema}
    except PySparkException as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"The table {name} cannot be looked up ({cause}). Write DATABASE.NAME.") from None
    if comments.get(_MARKED_COLUMN) != _MARK:
        raise InputError(
            f"The table {name} exists, and rulesift did not write it. Give a new name; "
            "--overwrite replaces only a table that rulesift wrote."
        )
    if not overwrite:
        raise InputError(f"The table {name} exists. Add --overwrite to replace it, or give another name.")


def require_lasting_catalog(spark: SparkSession, name: str) -> None:
    """For a session that ends with its job. Without a metastore, Spark keeps its catalog in memory."""
    if not has_jvm(spark) or setting(spark, "spark.sql.catalogImplementation") == "hive":
        return
    catalog, dot, _ = name.partition(".")
    if not (dot and setting(spark, f"spark.sql.catalog.{catalog}")) and catalog != _SESSION_CATALOG:
        catalog = spark.catalog.currentCatalog()
    plugin = setting(spark, f"spark.sql.catalog.{catalog}") or "builtin"
    # Delta's and Hudi's catalogs keep their names in Spark's own.
    if plugin.endswith(("builtin", ".DeltaCatalog", ".HoodieCatalog")):
        raise InputError(
            f"This Spark keeps its catalog in memory, so the table {name} would end with the job. "
            "Add --conf spark.sql.catalogImplementation=hive, or name a table in a catalog that is set up."
        )


def write_tables(names: Mapping[str, str], frames: Mapping[str, DataFrame], *, overwrite: bool) -> None:
    """Each frame for which there is a name, in the session's default format or the catalog's own."""
    for content, name in names.items():
        if content not in frames:
            raise InputError(f"This result has no {content} to write to the table {name}.")
        check_table(frames[content].sparkSession, name, overwrite=overwrite)
    for content, name in names.items():
        with stage(f"Writing the table {name}"):
            marked = frames[content].withMetadata(_MARKED_COLUMN, {"comment": _MARK})
            # The columns change with the measures, and Delta keeps the old ones unless it is told not to.
            marked.write.saveAsTable(name, mode="overwrite" if overwrite else "error", overwriteSchema="true")
