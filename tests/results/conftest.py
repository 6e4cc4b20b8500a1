from uuid import uuid4

import pytest
from fsspec.core import url_to_fs

from rulesift.results import publishing as local_disk


@pytest.fixture
def out_on_a_store(monkeypatch):
    """A store in memory, which needs no Spark. tests/deployment/test_stores.py has the real ones."""
    monkeypatch.setattr("rulesift.results.stores.open_store", url_to_fs)
    return f"memory://{uuid4().hex}/out"


@pytest.fixture(params=["swap", "copy", "store"])
def out(request, tmp_path, monkeypatch):
    """An --out on a disk that swaps folders, on one that cannot, and on a store."""
    if request.param == "store":
        return request.getfixturevalue("out_on_a_store")
    if request.param == "copy":
        monkeypatch.setattr(local_disk, "_exchange", lambda *_: False)
    return str(tmp_path / "out")
