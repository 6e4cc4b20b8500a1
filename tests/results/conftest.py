from uuid import uuid4

import pytest

from rulesift.results import local_disk


@pytest.fixture(params=["swap", "copy", "store"])
def out(request, tmp_path, monkeypatch):
    """An --out on a disk that swaps folders, on one that cannot, and on a store."""
    if request.param == "store":
        return f"memory://{uuid4().hex}/out"
    if request.param == "copy":
        monkeypatch.setattr(local_disk, "_exchange", lambda *_: False)
    return str(tmp_path / "out")
