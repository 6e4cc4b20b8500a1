"""Where compiled kernels are kept. A cache that is missing, full or damaged costs time, never the job."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from numba.core import caching

# Where scripts/bundle leaves the kernels that it compiled, in the layout of _TemporaryFolder.
_BUNDLED = Path(sys.prefix, "rulesift-kernels")


def _source_digest(function: Callable[..., object]) -> str:
    source = function.__globals__["__loader__"].get_data(function.__code__.co_filename)
    return hashlib.sha256(source).hexdigest()[:32]


class _TemporaryFolder(caching._CacheLocator):
    """For a package that is shipped as an archive, or that is read-only when the home folder is too.

    Spark copies an archive to a new path for each application, so the key is the source and not its path.
    """

    def __init__(self, function: Callable[..., object], source_path: str) -> None:
        self._py_file = source_path
        self._line = function.__code__.co_firstlineno
        self._digest = _source_digest(function)
        self._folder = Path(tempfile.gettempdir(), f"rulesift-kernels-{os.getuid()}")
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # The cache holds machine code, so nobody else may have written it.
        status = self._folder.lstat()
        if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"{self._folder} is not private")

    @classmethod
    def from_function(cls, py_func: Callable[..., object], py_file: str) -> "_TemporaryFolder":
        return cls(py_func, py_file)

    def get_cache_path(self) -> str:
        return str(self._folder / self._digest)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Places(caching.CompileResultCacheImpl):
    # numba's own place for a zip is keyed by path, and fails late when the home folder is unwritable.
    _locator_classes = [
        locator for locator in caching.CacheImpl._locator_classes if "Zip" not in locator.__name__
    ] + [_TemporaryFolder]


class _CacheFiles(caching.IndexDataCacheFile):
    def __init__(self, folder: str, name: str, stamp: object, source_digest: str) -> None:
        super().__init__(folder, name, stamp)
        self._bundled = caching.IndexDataCacheFile(str(_BUNDLED / source_digest), name, source_digest)

    def is_empty(self) -> bool:
        return not (self._load_index() or self._bundled._load_index())

    def load(self, key: Any) -> Any:
        """The key names the kind of processor, so code that was bundled on another kind is not found."""
        return super().load(key) or self._bundled.load(key)

    def save(self, key: Any, data: Any) -> None:
        """The code is written before the index names it, under a name that no other code has had.

        numba writes the index first and reuses names, so a failed write would leave older code in force.
        """
        overloads = self._load_index()
        overloads[key] = self._data_name_pattern.replace("{number:d}", uuid4().hex)
        self._save_data(overloads[key], data)
        self._save_index(overloads)
        for file in Path(self._cache_path).glob(self._data_name_pattern.replace("{number:d}", "*")):
            if file.name not in overloads.values():
                file.unlink(missing_ok=True)


class KernelCache(caching.FunctionCache):
    _impl_class = _Places

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CacheFiles(
            self._cache_path, self._impl.filename_base, stamp, _source_digest(function)
        )

    def is_empty(self) -> bool:
        with suppress(Exception):
            return self._cache_file.is_empty()
        return True

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            # An empty index lets the fresh compilation be saved.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
