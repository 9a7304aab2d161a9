"""Plain-text reports."""

import textwrap
from collections.abc import Iterable, Sequence


def label_text(label: object) -> str:
    """An item's label as it is printed, and as it can be typed: `Store/Vanilla/16`."""
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


def some_labels(labels: Iterable[object]) -> str:
    """The first few labels, and how many more there are."""
    names = list(map(label_text, labels))
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that a terminal only shows it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose first column is set left and the others right."""
    lines = [
        [f"{cell:.5g}" if isinstance(cell, float) else printable(str(cell)) for cell in row]
        for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def report(blocks: Iterable[str], notes: Iterable[str]) -> str:
    remarks = [
        textwrap.fill(printable(note), 100, initial_indent="Note: ", subsequent_indent="      ")
        for note in notes
    ]
    return "\n\n".join(block for block in (*blocks, "\n".join(remarks)) if block)
