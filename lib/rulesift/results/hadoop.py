"""Spark's own file systems behind fsspec's interface, so that small files travel as tables do."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any

from fsspec import AbstractFileSystem
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession


def _in_the_jvm(method: Callable[..., Any]) -> Callable[..., Any]:
    """Raise Java's failures as OSError, and make the calls in turn on a thread of their own.

    A signal leaves the main thread's line to the JVM waiting for an answer, and clearing up must still work.
    """

    @wraps(method)
    def call(self: "HadoopFileSystem", *arguments: Any, **options: Any) -> Any:
        # The package `pyspark-client` has no Py4J, and no JVM to come here for.
        from py4j.protocol import Py4JError, Py4JJavaError

        def translated() -> Any:
            try:
                return method(self, *arguments, **options)
            except Py4JJavaError as error:
                thrown = error.java_exception
                is_missing = thrown.getClass().getName() == "java.io.FileNotFoundException"
                kind = FileNotFoundError if is_missing else OSError
                raise kind(str(thrown.getMessage()).partition("\n")[0]) from None
            except (Py4JError, PySparkException) as error:
                raise OSError(str(error).partition("\n")[0]) from None

        return self._thread.submit(translated).result()

    return call


class HadoopFileSystem(AbstractFileSystem):
    """The store of a URI, with the session's connectors, endpoints and credentials. Paths are URIs."""

    cachable = False

    def __init__(self, spark: SparkSession, uri: str) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1)
        self._connect(spark, uri)

    @_in_the_jvm
    def _connect(self, spark: Any, uri: str) -> None:
        self._apache = spark._jvm.org.apache
        self._path = self._apache.hadoop.fs.Path
        # Unlike the context's configuration, this has what was set on the session.
        self._configuration = spark._jsparkSession.sessionState().newHadoopConf()
        self._store = self._path(uri).getFileSystem(self._configuration)

    # fsspec's own versions of the next three take any failure, such as a refused login, for "no".
    @_in_the_jvm
    def exists(self, path: str) -> bool:
        return self._store.exists(self._path(path))

    @_in_the_jvm
    def isfile(self, path: str) -> bool:
        return self._store.isFile(self._path(path))

    @_in_the_jvm
    def isdir(self, path: str) -> bool:
        return self._store.isDirectory(self._path(path))

    @_in_the_jvm
    def ls(self, path: str, detail: bool = False) -> list[str]:
        return [f"{path}/{entry.getPath().getName()}" for entry in self._store.listStatus(self._path(path))]

    @_in_the_jvm
    def find(self, path: str, detail: bool = True) -> dict[str, dict[str, Any]]:
        root = self._path(path)
        if not self._store.exists(root):
            return {}
        prefix, files = root.toUri().getPath(), self._store.listFiles(root, True)
        found = {}
        while files.hasNext():
            file = files.next()
            below = file.getPath().toUri().getPath().removeprefix(prefix)
            found[f"{path}{below}"] = {"type": "file", "size": file.getLen()}
        return found

    @_in_the_jvm
    def cat_file(self, path: str) -> bytes:
        if not self._store.isFile(self._path(path)):
            raise FileNotFoundError(path)
        stream = self._store.open(self._path(path))
        try:
            return bytes(self._apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    @_in_the_jvm
    def last_bytes(self, path: str, n_bytes: int) -> bytes:
        size = self._store.getFileStatus(self._path(path)).getLen()
        stream = self._store.open(self._path(path))
        try:
            stream.seek(max(size - n_bytes, 0))
            return bytes(self._apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()

    @_in_the_jvm
    def pipe_file(self, path: str, value: bytes) -> None:
        stream = self._store.create(self._path(path), True)
        try:
            stream.write(value)
        finally:
            stream.close()

    @_in_the_jvm
    def makedirs(self, path: str, exist_ok: bool = True) -> None:
        self._store.mkdirs(self._path(path))

    @_in_the_jvm
    def cp_file(self, source: str, target: str) -> None:
        store, deletes_source = self._store, False
        self._apache.hadoop.fs.FileUtil.copy(
            store, self._path(source), store, self._path(target), deletes_source, self._configuration
        )

    @_in_the_jvm
    def mv(self, source: str, target: str) -> None:
        # Hadoop renames nothing onto a file, and reports most failures by its answer alone.
        self._store.delete(self._path(target), False)
        if not self._store.rename(self._path(source), self._path(target)):
            raise OSError(f"{source} could not be renamed")

    @_in_the_jvm
    def rm(self, path: str, recursive: bool = True) -> None:
        if not self._store.delete(self._path(path), recursive) and self._store.exists(self._path(path)):
            raise OSError(f"{path} could not be removed")
