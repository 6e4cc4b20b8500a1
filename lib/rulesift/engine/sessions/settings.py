"""How a command reaches Spark."""

import os
import re
from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.settings import Settings, Switch, Text, option

_MASTER = re.compile(r"local(\[(\*|[1-9]\d*)(, *\d+)?\])?|local-cluster\[[\d, ]+\]|yarn|(spark|k8s)://.+")
_MEMORY = re.compile(r"(\d+)([mgt])b?", re.IGNORECASE)
_LEAST_MEGABYTES = 512


@dataclass(frozen=True, kw_only=True)
class SessionSettings(Settings):
    master: str | None = option(None, Text("URL"), "A Spark master.  [default: this machine]")
    remote: str | None = option(None, Text("URL"), "A Spark Connect server, such as sc://host:15002.")
    driver_memory: str | None = option(
        None, Text("SIZE"), "Spark's memory, such as 8g.  [default: 40% of all]"
    )
    conf: tuple[str, ...] = option((), Text("KEY=VALUE"), "A Spark setting. Repeatable.")
    verbose: bool = option(False, Switch(), "Show Spark's log, and tracebacks.")

    def check(self) -> None:
        if self.master and self.remote:
            raise InputError("--master and --remote both say where Spark runs. Give one of them.")
        if self.master and not _MASTER.fullmatch(self.master):
            raise InputError(
                f"--master is {self.master}, but it is one of local[N], spark://HOST:PORT, yarn and "
                "k8s://URL. For Spark Connect, use --remote."
            )
        if self.remote and not self.remote.startswith("sc://"):
            raise InputError(f"--remote is {self.remote}, but it has the form sc://HOST:15002.")
        if self.driver_memory and _megabytes(self.driver_memory) < _LEAST_MEGABYTES:
            raise InputError(
                f"--driver-memory is {self.driver_memory}, but it is a whole number with a unit, from "
                f"{_LEAST_MEGABYTES}m up. For 8 GiB, use 8g."
            )
        for setting in self.conf:
            if not re.match(r"[\w.-]+=", setting):
                raise InputError(f"--conf is {setting}, but it has the form spark.sql.shuffle.partitions=64.")

    @property
    def spark_conf(self) -> dict[str, str]:
        return dict(setting.split("=", 1) for setting in self.conf)

    @property
    def connect_url(self) -> str | None:
        """`spark-submit --remote` sets SPARK_REMOTE too."""
        return None if self.master else self.remote or os.environ.get("SPARK_REMOTE")


def _megabytes(size: str) -> int:
    found = _MEMORY.fullmatch(size)
    return int(found[1]) * 1024 ** "mgt".index(found[2].lower()) if found else 0
