"""The samplers by name, and what can be asked of one."""

from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.labelled.settings import SeedSettings
from rulesift.neighbours.settings import NeighbourSettings
from rulesift.settings import Choice, Number, Text, option


@dataclass(frozen=True)
class Method:
    """A sampler, told by the rows that it draws from and what it does with them."""

    title: str
    spelt_out: str
    does: str
    from_border: bool = False
    interpolates: bool = False
    removes: bool = False
    # Without a stated amount, it adds no more than this share of the rows that it draws from.
    default_percent_limit: int | None = None

    @property
    def needs_neighbours(self) -> bool:
        return self.from_border or self.interpolates


METHODS = {
    "rbos": Method(
        "RBOS",
        "Random Border Over-Sampling (RBOS)",
        "adds copies of the rare rows that lie on the border with the other classes",
        from_border=True,
        default_percent_limit=500,
    ),
    "ros": Method("ROS", "Random Over-Sampling (ROS)", "adds copies of any rare rows"),
    "rus": Method("RUS", "Random Under-Sampling (RUS)", "removes rows of the common classes", removes=True),
    "smote": Method(
        "SMOTE",
        "Synthetic Minority Over-sampling (SMOTE)",
        "adds new rows between rare rows that are neighbours",
        interpolates=True,
    ),
    "borderline-smote": Method(
        "Borderline-SMOTE",
        "Borderline-SMOTE",
        "adds new rows between the rare rows on the border and their neighbours",
        from_border=True,
        interpolates=True,
    ),
}
METHOD = Choice(tuple(METHODS))
PERCENT = Number(0, above=True, way_out="For twice as many, use 100.", metavar="N")


@dataclass(frozen=True, kw_only=True)
class MinoritySettings(SeedSettings):
    minority: tuple[str, ...] = option(
        (), Text("CLASS"), "A class to set against the rest. Repeatable.  [default: each smaller class]"
    )


@dataclass(frozen=True, kw_only=True)
class SamplerSettings(NeighbourSettings, MinoritySettings):
    method: str = option("rbos", METHOD, "The sampler.")
    percent: float | None = option(
        None,
        PERCENT,
        "Rows to add, in percent of the rows drawn from; for rus, rows to remove.  "
        f"[default: to balance, but at most {METHODS['rbos'].default_percent_limit} for rbos]",
    )

    @property
    def sampler(self) -> Method:
        return METHODS[self.method]

    def check(self) -> None:
        if self.sampler.from_border:
            check_border_neighbours(self.neighbors)
        if self.sampler.removes and self.percent is not None and self.percent >= 100:
            raise InputError(
                f"--percent is {self.percent:g}, but for rus it is the share of each larger class to remove, "
                "below 100. To remove half, use 50; to balance the classes, leave it out."
            )


def check_border_neighbours(neighbours: int) -> None:
    if neighbours == 1:
        raise InputError("--neighbors is 1, but a border row has neighbours on both sides. Use 2 or more.")
