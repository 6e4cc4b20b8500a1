"""The way to a store: Spark's own wherever there is a JVM, and fsspec's from a client of Spark Connect."""

from typing import Any
from urllib.parse import urlsplit

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from pyspark.sql import SparkSession

from rulesift.engine.sessions.facts import has_jvm, setting
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import InputError
from rulesift.results.hadoop import HadoopFileSystem
from rulesift.results.redaction import redact


def open_store(uri: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a URI that is not on this machine, and the path within it."""
    spark = session_for()
    if not has_jvm(spark):
        return _from_python(spark, uri)
    try:
        return HadoopFileSystem(spark, uri), uri
    except OSError as error:
        raise InputError(
            redact(f"Spark cannot reach {uri}: {error}. ")
            + "Check the address, and that Spark has the store's "
            "connector, as with --conf spark.jars.packages=org.apache.hadoop:hadoop-aws:VERSION for s3a://."
        ) from None


def _from_python(spark: SparkSession, uri: str) -> tuple[AbstractFileSystem, str]:
    address = urlsplit(uri)
    is_s3 = address.scheme in ("s3", "s3a")
    options = _s3_options(spark, address.netloc) if is_s3 else {}
    try:
        # Another process may change a result at any time, so no listing is remembered.
        files, path = url_to_fs(uri, use_listings_cache=False, **options)
    except (ImportError, OSError, TypeError, ValueError) as error:
        raise InputError(
            redact(f"Python cannot reach {uri}: {error}. ") + "A client of Spark Connect needs the fsspec "
            "package for that store (s3fs, gcsfs, adlfs), or a mounted path."
        ) from None
    # Asked for a folder, fsspec would make a mistyped bucket too.
    bucket = path.partition("/")[0]
    if bucket and not files.exists(bucket):
        raise InputError(
            f"The bucket of {redact(uri)} does not exist, or this client may not list it. A client of Spark "
            "Connect needs credentials of its own, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return files, path


def _s3_options(spark: SparkSession, bucket: str) -> dict[str, Any]:
    """Where the server's S3A goes, in the words of s3fs. The server keeps its keys to itself."""

    def s3a(name: str) -> str | None:
        keys = (
            f"{prefix}fs.s3a.{scope}{name}"
            for scope in (f"bucket.{bucket}.", "")
            for prefix in ("", "spark.hadoop.")
        )
        return next(filter(None, (setting(spark, key) for key in keys)), None)

    endpoint = s3a("endpoint")
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if s3a('connection.ssl.enabled') == 'false' else 'https'}://{endpoint}"
    client = {"endpoint_url": endpoint, "region_name": s3a("endpoint.region")}
    return {"client_kwargs": {name: value for name, value in client.items() if value}}
