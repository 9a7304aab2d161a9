"""Finding the columns that a caller names in a header, however it spells them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mnl_gym.logs.reading import cells
from mnl_gym.logs.reading.table import no_column


@dataclass
class Columns:
    """The columns to read."""

    title: str
    labels: Sequence[str]  #: read as text, so that "007" and "NA" survive
    measures: Sequence[str]  #: likely to hold numbers
    optional: Collection[str] = ()
    spread: bool = False  #: a missing column may be spread over several, as in `price.beach`

    def matches(self, header: Sequence[object]) -> int:
        """How much a row looks like our header."""
        folded = set(map(cells.fold, header))
        return sum(cells.fold(name) in folded for name in {*self.labels, *self.measures})

    def locate(self, header: list[str]) -> dict[str, int]:
        places = {}
        for name in (*self.labels, *self.measures):
            found = [k for k, column in enumerate(header) if column == name] or [
                k for k, column in enumerate(header) if cells.fold(column) == cells.fold(name)
            ]
            if len(found) > 1:
                raise ValueError(f"{self.title} has {len(found)} columns called {name!r}")
            if found:
                places[name] = found[0]
            elif name not in self.optional:
                raise no_column(name, header, self.title)
            elif self.spread:
                places |= {column: header.index(column) for column in spread(name, header).values()}
        return places


def spread(stem: str, header: Sequence[str]) -> dict[str, str]:
    """Each item's column among those named like `stem.item`, `stem_item` or `item_stem`."""
    s = re.escape(stem)
    for pattern in (rf"{s}\.(.+)", rf"{s}[_ ](.+)", rf"(.+)[._ ]{s}"):
        matches = [re.fullmatch(pattern, column, re.IGNORECASE) for column in header]
        if any(matches):
            return {match[1]: match[0] for match in matches if match}
    return {}
