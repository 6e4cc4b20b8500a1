import logging
import signal
import time
from contextlib import suppress

import pytest

from rulesift.commands.failures import Cancelled, cancellable


def test_a_failure_that_follows_a_swallowed_signal_is_a_cancellation():
    with pytest.raises(Cancelled, match="SIGTERM"), cancellable():
        with suppress(Cancelled):
            signal.raise_signal(signal.SIGTERM)
        raise ConnectionRefusedError


class SignalledAsItGoes:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)


def signalled_inside_logging():
    finished = []
    logger = logging.Logger("signalled")
    logger.addFilter(lambda record: finished.append(signal.raise_signal(signal.SIGTERM)))
    with suppress(Cancelled):
        logger.error("Never shown.")
    assert finished


@pytest.mark.parametrize("strike", [SignalledAsItGoes, signalled_inside_logging])
def test_a_signal_that_strikes_where_an_exception_would_be_lost_still_cancels(strike):
    with pytest.raises(Cancelled, match="SIGTERM"), cancellable():
        strike()
        time.sleep(30)


def test_a_failure_with_no_signal_stays_as_it_is():
    with pytest.raises(ConnectionRefusedError), cancellable():
        raise ConnectionRefusedError
