"""The keyword options of the Python API, as settings."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from rulesift.errors import InputError


def settings_of(options: Mapping[str, Any], *kinds: type) -> list[Any]:
    """One of each kind, from the options that name its fields. An unknown option is an error."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for some in names for name in some]
    for name in sorted(set(options) - set(known)):
        nearest = get_close_matches(name, known, n=1)
        way_out = f"Did you mean {nearest[0]}?" if nearest else f"The options are {', '.join(known)}."
        raise InputError(f"There is no option {name}. {way_out}")
    return [
        kind(**{name: options[name] for name in some if name in options})
        for kind, some in zip(kinds, names, strict=True)
    ]
