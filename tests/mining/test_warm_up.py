import pytest

from rulesift.commands.first_run import compile_kernels
from rulesift.engine.compiled import awaits_compilation
from rulesift.mining import search_kernels, shard_kernels


@pytest.mark.slow
def test_the_warm_up_leaves_the_miner_in_the_cache_with_one_signature_each():
    compile_kernels()
    assert len(shard_kernels.cut_prefixes.signatures) == 1
    for kernel in (search_kernels.search_keys, shard_kernels.merge_rows):
        assert not awaits_compilation(kernel)
        # Over 65,535 frequent items take wider rows, and a signature of their own.
        assert sum("uint16" in str(signature) for signature in kernel.signatures) == 1
