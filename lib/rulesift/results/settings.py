"""The catalog tables that a job writes beside its folder."""

from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.settings import Settings, Text, option


@dataclass(frozen=True, kw_only=True)
class CatalogSettings(Settings):
    rules_table: str | None = option(None, Text("NAME"), "Also write the rules to this catalog table.")
    shortlist_table: str | None = option(
        None, Text("NAME"), "Also write the shortlist to this catalog table."
    )

    def check(self) -> None:
        if len({name.lower() for name in self.names.values()}) < len(self.names):
            raise InputError(
                f"The rules and the shortlist would both go to {self.rules_table}. Give two names."
            )

    @property
    def names(self) -> dict[str, str]:
        """The table for `rules` and the one for `shortlist`, of those that are wanted."""
        given = {"rules": self.rules_table, "shortlist": self.shortlist_table}
        return {content: name.removeprefix("table:") for content, name in given.items() if name is not None}
