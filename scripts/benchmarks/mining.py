"""Each workload runs rulesift and its peers, compares what they find, and prints the ratios."""

import gzip
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import miners
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import scoring
import whole_jobs
from shard_sizes import shard_sizes
from synthetic_logs import array_log
from trials import Contestant, Trial, run_trial

from rulesift.mining.settings import least_count

_ROOT = Path(__file__).resolve().parents[2]
# On retail, MLlib is slower with 8 or 200.
_SPARSE_PARTITIONS = (1000,)


class Workloads:
    def __init__(self, data: Path, work: Path, cap: float, with_mllib: bool, stores: Sequence[str]) -> None:
        self.data, self.work, self.cap, self.with_mllib, self.stores = data, work, cap, with_mllib, stores

    def retail(self) -> None:
        """FIMI retail at 0.01%"""
        self._race(self._fimi("retail"), 0.0001, warm_support=0.002, partitions=_SPARSE_PARTITIONS)

    def chess(self) -> None:
        """FIMI chess at 50%"""
        self._race(self._fimi("chess"), 0.5, warm_support=0.65, partitions=(2, 8, 40))

    def closed(self) -> None:
        """FIMI mushroom at count 407: closed itemsets beside all"""
        mine = partial(miners.rulesift, self._fimi("mushroom"), 0.05, 0.2)
        every = _shown("all", run_trial(mine))
        closed = _shown("closed", run_trial(partial(mine, itemsets="closed")))
        print(f"  all over closed: {every.seconds / closed.seconds:.1f}")

    def million(self) -> None:
        """1 million baskets at 0.1%"""
        self._race(array_log(self.work, 10**6), 0.001, warm_support=0.005, partitions=_SPARSE_PARTITIONS)

    def million_low(self) -> None:
        """1 million baskets at 0.01%"""
        self._race(array_log(self.work, 10**6), 0.0001, warm_support=0.001, partitions=())

    def ten_million(self) -> None:
        """10 million baskets at 0.01%, from local Parquet"""
        self._over_the_floor(array_log(self.work, 10**7), [None, *miners.VIEWS])

    def on_stores(self) -> None:
        """The same from each --store"""
        for store in self.stores:
            uri = f"{store.rstrip('/')}/baskets"
            run_trial(partial(miners.copy_to_store, array_log(self.work, 10**7), uri))
            self._over_the_floor(uri, [None])

    def scoring(self) -> None:
        """5 million rules scored, written and correlated"""
        rules = scoring.rule_counts(self.work, 5 * 10**6)
        ours = _shown(
            "rulesift", run_trial(partial(scoring.contestant, scoring.scored_and_correlated, rules))
        )
        floor = _shown(
            "40 random columns", run_trial(partial(scoring.contestant, scoring.random_columns, rules))
        )
        print(f"  ours over the floor: {ours.seconds / floor.seconds:.2f}")

    def real_jobs(self) -> None:
        """rulesift run with its defaults on real logs, beside a bare script"""
        whole_jobs.real_jobs(self.data)

    def chain(self) -> None:
        """rulesift run and related on a chain's daily folders, beside a pair count in SQL"""
        whole_jobs.chain_jobs(self.work)

    def chain_at_scale(self) -> None:
        """The same run on 10 and 100 million lines"""
        whole_jobs.chain_at_scale(self.work)

    def chain_on_stores(self) -> None:
        """The same run from each --store"""
        for store in self.stores:
            whole_jobs.chain_on_store(self.work, store)

    def table(self) -> None:
        """rulesift train and predict on a million rows"""
        whole_jobs.table_jobs(self.work)

    def groups(self) -> None:
        """rulesift mine with --item-name, and with --by for 100 to 10,000 groups"""
        whole_jobs.group_jobs(self.data, self.work)

    def order_lines(self) -> None:
        """10 and 100 million order lines through rulesift run, with everything on"""
        whole_jobs.order_line_jobs(self.work)

    def odd_shapes(self) -> None:
        """A click log, a dense table and thousands of tiny files"""
        whole_jobs.odd_jobs(self.work)

    def scale_out(self) -> None:
        """3 million baskets at 0.01% on one executor and on two"""
        mine = partial(miners.rulesift, array_log(self.work, 3 * 10**6), 0.0001, 0.001)
        one, two = (
            _shown(f"{n} x 1 core", run_trial(partial(mine, master=f"local-cluster[{n},1,2048]")))
            for n in (1, 2)
        )
        _check_equal(one, two)
        print(f"  speed-up: {one.seconds / two.seconds:.2f}")

    def shards(self) -> None:
        """3 million baskets at 0.01% in 200 shards"""
        shard_sizes(array_log(self.work, 3 * 10**6), 0.0001)

    def _race(self, log: Path, support: float, warm_support: float, partitions: Sequence[int]) -> None:
        ours = _shown("rulesift", run_trial(partial(miners.rulesift, log, support, warm_support)))
        saving = _shown(
            "rulesift, by save", run_trial(partial(miners.rulesift, log, support, warm_support, saves=True))
        )
        _check_equal(ours, saving)
        min_count = least_count(support, pyarrow.dataset.dataset(log).count_rows())
        peers = {"pyfim": _shown("pyfim", run_trial(partial(miners.pyfim, log, min_count), self.cap))}
        methods = {method: partial(miners.rusket, log, min_count, method) for method in ("fpgrowth", "eclat")}
        peers["rusket"] = self._fastest("rusket", methods)
        if partitions and self.with_mllib:
            settings = {
                f"{n} partitions": partial(miners.mllib, log, support, warm_support, n) for n in partitions
            }
            peers["MLlib"] = self._fastest("MLlib", settings)
        for name, peer in peers.items():
            _check_equal(ours, peer)
            print(f"  {name} over ours: {'over ' * (not peer.finished)}{peer.seconds / ours.seconds:.2f}")

    def _fastest(self, name: str, settings: dict[str, Contestant]) -> Trial:
        trials: list[Trial] = []
        for setting, contestant in settings.items():
            # A setting that is slower than the best so far need not finish.
            cap = min([self.cap, *(trial.seconds + 2 for trial in trials)])
            trials.append(_shown(f"{name}, {setting}", run_trial(contestant, cap)))
        return min(trials, key=lambda trial: trial.seconds)

    def _over_the_floor(self, log: Path | str, views: Sequence[str | None]) -> None:
        floor = _shown("a mapInArrow that does nothing", run_trial(partial(miners.pass_through, log)))
        for view in views:
            ours = _shown(
                view or str(log), run_trial(partial(miners.rulesift, log, 0.0001, 0.001, view=view))
            )
            print(f"    ours over the floor: {ours.seconds / floor.seconds:.2f}")

    def _fimi(self, name: str) -> Path:
        """As Parquet, in two files, so that both cores read."""
        log = self.work / name
        log.mkdir(parents=True, exist_ok=True)
        with gzip.open(self.data / "fimi" / f"{name}.dat.gz", "rt") as lines:
            baskets = [line.split() for line in lines]
        for half in range(2):
            pq.write_table(pa.table({"items": baskets[half::2]}), log / f"part-{half}.parquet")
        return log


def _shown(name: str, trial: Trial) -> Trial:
    print(f"  {name}: {trial}{f', {trial.found[0]:,} itemsets' if trial.found else ''} ({trial.peaks})")
    return trial


def _check_equal(one: Trial, other: Trial) -> None:
    if other.finished and one.found != other.found:
        sys.exit("The results differ.")


_NAMES = [name.replace("_", "-") for name in vars(Workloads) if not name.startswith("_")]


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option("--data", type=Path, default=miners.DATA, help="Holds fimi/ and logs/.")
@click.option("--work", type=Path, default=_ROOT / "out/benchmarks", help="Where generated logs are kept.")
@click.option("--cap", default=300.0, help="Seconds after which a peer is stopped.")
@click.option("--mllib/--no-mllib", default=True, help="MLlib takes most of the time.")
@click.option("--store", multiple=True, help="A folder on HDFS or S3, for on-stores.")
def main(
    names: tuple[str, ...], data: Path, work: Path, cap: float, mllib: bool, store: tuple[str, ...]
) -> None:
    """Run the named workloads, or all."""
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    workloads = Workloads(data.resolve(), work.resolve(), cap, mllib, store)
    for name in names or _NAMES:
        workload: Callable[[], None] = getattr(workloads, name.replace("-", "_"))
        print(workload.__doc__)
        workload()


if __name__ == "__main__":
    main()
