"""The votes, against a slow twin and without a JVM."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta

from rulesift.log.block import Block
from rulesift.log.roles import CUSTOMER, HOUR, MONTH, STORE
from rulesift.stats import vote_kernels as vote_kernels
from rulesift.stats.questions import Evidence, Questions
from twins import voting as twin
from twins.held import held_tester

VOCABULARY = pa.array(list("abcdez"))
baskets = st.tuples(
    st.sets(st.sampled_from("abcde"), min_size=1),
    st.none() | st.integers(0, 5),
    st.sampled_from(["North", "Quay", None]),
    st.sampled_from([600, 601, None]),
    st.sampled_from([8, 9, 17]),
)
# Each item is given, a cause, an effect, or none of those. No basket holds z.
questions = st.lists(st.sampled_from("gce--"), min_size=6, max_size=6).filter(
    lambda roles: {"c", "e"} <= set(roles)
)


def block_of(log):
    coded = pa.array([item for items, *_ in log for item in sorted(items)]).dictionary_encode()
    _, customers, stores, months, hours = zip(*log, strict=True)
    context = {CUSTOMER: pa.array(customers, pa.int32()), STORE: pa.array(stores, pa.string())}
    context |= {MONTH: pa.array(months, pa.int32()), HOUR: pa.array(hours, pa.int8())}
    sizes = [len(items) for items, *_ in log]
    offsets = np.cumsum([0, *sizes]).astype(np.int32)
    return Block(coded.dictionary, offsets, np.array(coded.indices), pa.table(context))


def as_questions(asked):
    roles = np.array(asked)
    return Questions(*(np.where(roles == role, np.arange(6), -1).astype(np.int32) for role in "gce"))


def expected(log, asked):
    return [
        twin.evidence(
            log, *({item for item, own in zip("abcdez", roles, strict=True) if own == role} for role in "gce")
        )
        for roles in asked
    ]


@pytest.mark.parametrize("compiled", [True, False])
@settings(max_examples=60)
@given(st.lists(baskets, min_size=1, max_size=60), st.lists(questions, min_size=1, max_size=12))
def test_the_evidence_equals_the_slow_twin(compiled, log, asked):
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            () if compiled else ("count_by_stratum", "fit_factors", "vote_among_all", "vote_among_some")
        ):
            patch.setattr(vote_kernels, name, getattr(vote_kernels, name).py_func)
        found = held_tester(block_of(log), [STORE, MONTH, HOUR]).evidence(VOCABULARY, as_questions(asked))
    np.testing.assert_allclose(np.transpose(found), expected(log, asked), rtol=1e-9)


@given(st.lists(baskets, min_size=1, max_size=60), st.lists(questions, min_size=1, max_size=12))
def test_with_no_customer_store_or_month_it_is_the_plain_count(log, asked):
    log = [(items, None, None, None, None) for items, *_ in log]
    found = held_tester(block_of(log)).evidence(VOCABULARY, as_questions(asked))
    np.testing.assert_allclose(np.transpose(found)[:, :-1], np.array(expected(log, asked))[:, :-1], rtol=1e-9)


@given(st.integers(1, 500), st.floats(0.001, 1), st.floats(0.001, 0.999), st.booleans())
def test_the_p_value_is_the_incomplete_beta_function(voters, share, rate, is_whole):
    votes = np.ceil(voters * share) if is_whole else voters * share
    [log_p] = Evidence(*np.array([[voters, votes, voters * rate, 0, 0, 0, 0, 0]], float).T).log_p()
    assert np.exp(log_p) == pytest.approx(beta.cdf(rate, votes, voters - votes + 1), rel=1e-8, abs=1e-280)


def test_votes_too_sure_for_a_double_are_still_ranked():
    votes = np.array([5000.5, 6000.5])
    sure, surer = Evidence(np.full(2, 1e4), votes, np.full(2, 10.0), *[votes] * 5).log_p()
    assert -np.inf < surer < sure < -1000
