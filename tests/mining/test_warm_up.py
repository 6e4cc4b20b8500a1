from rulesift.commands.first_run import compile_kernels
from rulesift.engine.compiled import awaits_compilation
from rulesift.mining import search_kernels, shard_kernels


def test_the_warm_up_leaves_the_miner_in_the_cache_with_one_signature_each():
    compile_kernels()
    for kernel in (search_kernels.search_keys, shard_kernels.cut_prefixes, shard_kernels.merged_rows):
        assert not awaits_compilation(kernel)
        assert len(kernel.signatures) == 1
