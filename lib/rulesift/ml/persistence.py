"""Saving a model as MLlib does: `metadata/` holds its parameters as JSON, and `data/` is Parquet."""

import posixpath
from typing import Any

from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame

from rulesift.errors import InputError
from rulesift.results.locations import resolve

_VERSION_KEY = "rulesiftFormatVersion"
_FORMAT_VERSION = 1
# The folder that a model was loaded from, and still reads.
_SOURCE = "_loaded_from"


class SavedWithData(MLReadable, MLWritable):
    """A model that gives its state as a few values and a DataFrame."""

    def _saved(self) -> tuple[dict[str, Any], DataFrame]:
        raise NotImplementedError

    @classmethod
    def _restore(cls, metadata: dict[str, Any], data: DataFrame) -> Any:
        raise NotImplementedError

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)


class _Writer(MLWriter):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        if getattr(self._model, _SOURCE, None) == resolve(path):
            raise InputError(
                f"This model reads its data from {path}, so it cannot replace it. Save it elsewhere."
            )
        super().save(path)

    def saveImpl(self, path: str) -> None:
        values, data = self._model._saved()
        data.write.parquet(posixpath.join(path, "data"))
        DefaultParamsWriter.saveMetadata(
            self._model, path, metadata_context(self), {**values, _VERSION_KEY: _FORMAT_VERSION}
        )


class _Reader(MLReader):
    def __init__(self, kind: type[SavedWithData]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Any:
        metadata = DefaultParamsReader.loadMetadata(path, metadata_context(self))
        if not metadata["class"].endswith(f".{self._kind.__name__}"):
            raise InputError(f"{path} holds a {metadata['class']}, not a {self._kind.__name__}.")
        if metadata.get(_VERSION_KEY, _FORMAT_VERSION) > _FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer rulesift. Upgrade rulesift to load it.")
        model = self._kind._restore(metadata, self.sparkSession.read.parquet(posixpath.join(path, "data")))
        setattr(model, _SOURCE, resolve(path))
        DefaultParamsReader.getAndSetParams(model._resetUid(metadata["uid"]), metadata)
        return model


def metadata_context(user: MLReader | MLWriter) -> Any:
    """Metadata goes through the context on Spark 3.5, and through the session on Spark 4."""
    return user.sc if user.sparkSession.version < "4" else user.sparkSession
