import signal
from contextlib import suppress

import pytest

from rulesift.commands.failures import Cancelled, cancellable


def test_a_failure_that_follows_a_swallowed_signal_is_a_cancellation():
    with pytest.raises(Cancelled, match="SIGTERM"), cancellable():
        with suppress(Cancelled):
            signal.raise_signal(signal.SIGTERM)
        raise ConnectionRefusedError


def test_a_failure_with_no_signal_stays_as_it_is():
    with pytest.raises(ConnectionRefusedError), cancellable():
        raise ConnectionRefusedError
