"""Which encoding a text file has, or a refusal if its few accents leave that in doubt."""

import re
from typing import BinaryIO

_BLOCK = 4_000_000
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_LEGACY = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "gb18030", "cp949")
#: What Western words lack: three signs or accents in a row, or a stand-in for ł, ğ, ş and the like.
_GARBLED = re.compile(r"[^\0-\x7f]{3}|[ðþýÐÞÝ\ufffd]|[³¹¿¯£¥][a-z]")


def encoding_of(file: BinaryIO, title: str, hint: str | None = None) -> str:
    """The detector's verdict. A `hint` names the encoding of a file that is not Unicode."""
    if not (sample := _telling(file)):
        return "utf-8"
    import chardet

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_UNICODE + _LEGACY, compat_names=False
    )
    readings: dict[str, tuple[str, float]] = {}  # encodings that agree on these words count as one
    for guess in guesses:
        name = guess["encoding"] or "utf-8"
        readings.setdefault(sample.decode(name, "replace"), (name, guess["confidence"]))
    (best, score), (_, rival), *_ = *readings.values(), ("", 0.0)
    if best in _UNICODE and score > 0.5:
        return best
    if hint and not hint.lower().startswith("utf"):
        return hint
    # Windows-1252 is much the commonest, so any other must win clearly.
    if best != "cp1252" and score > max(2 * rival, 0.02):
        return best
    if not _GARBLED.search(sample.decode("cp1252", "replace")):
        return "cp1252"
    shown = " or ".join(f"{text[:30]!r} ({n})" for text, (n, _) in list(readings.items())[:3])
    raise ValueError(f"{title} could say {shown}; give its encoding (--encoding)")


def _telling(file: BinaryIO) -> bytes:
    """The first words that are not ASCII, however late they come. Digits only blur the verdict."""
    while block := file.read(_BLOCK):
        if b"\0" in block:  # UTF-16 or UTF-32
            return block
        if not block.isascii():
            words = dict.fromkeys(re.findall(rb"[@-~\x80-\xff]+", block + file.readline()))
            return b" ".join(word for word in words if not word.isascii())
    return b""
