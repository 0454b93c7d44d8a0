"""A measured figure beside its target."""

from typing import Literal, NamedTuple


class Figure(NamedTuple):
    measure: str
    value: float
    unit: str
    bound: Literal["at least", "at most"] | None = None  # None if there is no target
    target: float = 0
    note: str = ""

    @property
    def cells(self) -> list[str]:
        figure = f"{number(self.value)}{self.unit}"
        if not self.bound:
            return [self.measure, figure, "none", "", self.note]
        met = self.value >= self.target if self.bound == "at least" else self.value <= self.target
        target = f"{self.bound} {self.target:,g}{self.unit}"
        return [self.measure, figure, target, "yes" if met else "NO", self.note]


HEADINGS = ("Measure", ">Figure", "Target", "Met", "From")


def number(value: float) -> str:
    """Three digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 10 else 2}f}"
