"""When two spellings are one item. Every command goes by this."""

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.labels import Labels
from rulesift.reading.values.cleaning import clean_text
from rulesift.records import InputFacts

# A whole number as pandas or a spreadsheet pads it. Three zeros may be thousands.
PADDED = r"^(-?\d+)[.,]00?$"


@dataclass(frozen=True)
class Spelling:
    """Which differences between two spellings are overlooked."""

    case: bool = True
    spacing: bool = True
    # 305.0 for 305.
    padding: bool = True

    @classmethod
    def of(cls, overlooked: list[str]) -> "Spelling":
        return cls(**{each.name: each.name in overlooked for each in fields(cls)})

    @classmethod
    def recorded_in(cls, facts: InputFacts) -> "Spelling":
        """That of a log which was read earlier. The first release kept letter case apart unless told."""
        if "overlooked" in facts:
            return cls.of(facts["overlooked"])
        return cls(case=bool(facts.get("ignore_case")))

    @property
    def overlooked(self) -> list[str]:
        return [each.name for each in fields(self) if getattr(self, each.name)]

    def unpadded(self, items: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(items, PADDED, r"\1") if self.padding else items

    def key(self, items: pa.Array) -> pa.Array:
        """What all spellings of a cleaned item have in common."""
        items = self.unpadded(items)
        if self.spacing:
            items = pc.replace_substring_regex(items, r"[\s\pZ]{2,}|[^\S ]", " ")
        # By way of capitals, so that Greek's two small sigmas agree.
        return pc.utf8_lower(pc.utf8_upper(items)) if self.case else items


EXACT = Spelling(case=False, spacing=False, padding=False)


@dataclass(frozen=True)
class Matcher:
    """Spells items as another log does."""

    spelling: Spelling
    known: pa.Array
    # The keys that only one known item has, and those items.
    keys: pa.Array
    owners: pa.Array
    # Where the known items are codes, an item may also be given by its name.
    labels: Labels | None = None

    @classmethod
    def of(cls, spelling: Spelling, known: pa.Array, labels: Labels | None = None) -> "Matcher":
        keys = spelling.key(known)
        is_alone = ~are_repeated(keys)
        return cls(spelling, known, keys.filter(is_alone), known.filter(is_alone), labels)

    def __call__(self, raw: pa.Array) -> pa.Array:
        """Cleaned. An item that matches none that is known, or several, stays as it is."""
        items = clean_text(raw)
        choices = [
            self.known.take(pc.index_in(items, value_set=self.known)),
            self.owners.take(pc.index_in(self.spelling.key(items), value_set=self.keys)),
        ]
        if self.labels is not None:
            choices.append(self.labels.codes.take(pc.index_in(items, value_set=self.labels.names)))
        return pc.coalesce(*choices, items)


def are_repeated(keys: pa.Array) -> NDArray[np.bool_]:
    codes = keys.dictionary_encode().indices.to_numpy()
    return np.bincount(codes)[codes] > 1
