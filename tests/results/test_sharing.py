import shutil
import time

import pytest

from rulesift.errors import InputError
from rulesift.results.publishing import publishing


def test_a_table_of_which_the_driver_sees_only_a_part_is_not_published(spark, tmp_path):
    def hide_the_first_task(batches):
        """As if it had run on a machine with a disk of its own."""
        for batch in batches:
            if batch["id"][0].as_py() == 10:
                while not (written := list(tmp_path.glob("out/*/numbers/_temporary/0/task_*0"))):
                    time.sleep(0.05)
                shutil.rmtree(written[0])
            yield batch

    numbers = spark.range(20, numPartitions=2).mapInArrow(hide_the_first_task, "id long")
    with (
        pytest.raises(InputError, match=r"wrote 20 rows of numbers/, but 10 can be read back.*every machine"),
        publishing(tmp_path / "out", "mine") as result,
    ):
        result.write_table("numbers", numbers)
    assert list(tmp_path.iterdir()) == []
