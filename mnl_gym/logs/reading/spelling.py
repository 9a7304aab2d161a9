"""When two spellings name one thing: "Mint" and "mint" do, but the ids "aB3x" and "Ab3X" do not."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse

import numpy as np

from mnl_gym.logs.reading import cells
from mnl_gym.model.arrays import Ints

#: Capitals where no word has them: "aB3x" and "XYz", but not "iPhone".
_SCRAMBLED = re.compile(r"[a-z]\d*[A-Z](?![a-z]{2})|[A-Z]{2}[a-z]")


def key(label: object) -> tuple[str, ...]:
    """An item's label in the form by which items are matched."""
    return tuple(map(cells.text, label if isinstance(label, tuple | list) else [label]))


def caseless(text: str) -> str:
    """A label without its case, its letters' width, repeated spaces or a closing full stop."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    return " ".join(folded.replace("ı", "i").split()).rstrip(".")  # Turkish pairs İ i and I ı


def refuse_garbled(
    labels: Iterable[str], read_as: str | None, others: Collection[str], pages: Sequence[str]
) -> None:
    """Refuse a label whose bytes, in one of these encodings, spell one of the `others`."""
    for label in filterfalse(str.isascii, labels):
        for page in pages if read_as else ():
            meant = label.encode(str(read_as), "replace").decode(page, "replace")
            if meant != label and meant in others:
                raise ValueError(
                    f"{label!r} is {meant!r} in the encoding {page}, but was read as {read_as}; "
                    "give the encoding (--encoding), or save every row and file as UTF-8"
                )


def case_matters(labels: Collection[str]) -> bool:
    """Whether labels are codes, as in base 62: their case is random, or they count in letters."""
    codes = {label for label in labels if " " not in label}
    # A name that also comes all in one case, as Cola330mL and COLA330ML, has only been retyped.
    once = (code for code in codes if not ({code.upper(), code.lower()} & codes or code.istitle()))
    scrambles = [found[0] for found in map(_SCRAMBLED.search, once) if found]
    if len(scrambles) > len(labels) / 10 and len(set(scrambles)) > 2:
        return True
    letters = Counter(  # how many different letters follow each start and precede each end
        (code[:k], code[k + 1 :])
        for code in codes
        for k in range(len(code))[-3:]
        if code[k].isascii() and code[k].isalpha()
    )
    return max(letters.values(), default=0) > 26


def match(labels: Sequence[object], known: Sequence[object]) -> Ints:
    """Each label's place among the `known`, or -1. Case is ignored where that leaves no doubt."""
    ours, theirs = list(map(key, labels)), list(map(key, known))
    place = {label: k for k, label in enumerate(theirs)}
    if set(ours) - set(theirs) and not case_matters({p for each in ours + theirs for p in each}):
        plain = {label: tuple(map(caseless, label)) for label in ours + theirs}
        spellings = Counter(plain.values())
        spare = {plain[label]: place[label] for label in set(theirs) - set(ours)}
        for label in set(ours) - set(theirs):
            if spellings[plain[label]] == 2:  # ours and one other, so there is no doubt
                place[label] = spare.get(plain[label], -1)
    return np.array([place.get(label, -1) for label in ours], np.int64)
