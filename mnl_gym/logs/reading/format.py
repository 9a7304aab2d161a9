"""What a file may leave in doubt: its encoding, its decimal mark and its sheet."""

import codecs
import sys
from collections.abc import Iterable
from itertools import filterfalse
from typing import IO, NamedTuple

import chardet

from mnl_gym.logs.reading import cells

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
#: ISO-8859-9 is reported as Windows-1254; without it, more Turkish files are taken for Western.
CODE_PAGES = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "iso8859-9", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
]
#: A space for each byte that is no part of a word in any of these.
_SPACES = bytes(b if b >= 0x40 or chr(b).isdigit() else 0x20 for b in range(256))
#: chardet takes no language hint, but an English word after each of the file's gives close calls
#: to Windows-1252, which is much the commonest. Without it, "crème" is often read as "crčme".
_HINT = b"\n the \n"


class Format(NamedTuple):
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    inherited: bool = False  #: these are the log's, and a catalogue may plainly differ

    def encoding_for(self, file: IO[bytes]) -> str:
        if self.encoding and not self.inherited:
            return self.encoding
        pages = [self.encoding] if self.encoding and is_code_page(self.encoding) else CODE_PAGES
        encoding = chardet.detect(
            _telling_bytes(file),
            max_bytes=sys.maxsize,
            include_encodings=_UNICODE + pages,
            no_match_encoding=pages[0],
            prefer_superset=True,
            compat_names=False,
        )["encoding"]
        if encoding is None:
            raise UnicodeError("it does not look like text")
        return encoding

    def mark_for(self, found: Iterable[tuple[str, object]], doubt: bool = False) -> str | None:
        if self.decimal and not self.inherited:
            return self.decimal
        return cells.decimal_mark(found, doubt, self.decimal)


def is_code_page(encoding: str) -> bool:
    return codecs.lookup(encoding).name not in _UNICODE


def _telling_bytes(file: IO[bytes]) -> bytes:
    """Each word that is not ASCII, once: chardet scores only 16 kB, and numbers blur it."""
    words: dict[bytes, None] = {}
    while block := file.read(2**22) + file.readline():
        if b"\0" in block and not words:  # UTF-16 and the like cannot be cut into words
            return block + file.read()
        if not block.isascii():
            words |= dict.fromkeys(filterfalse(bytes.isascii, block.translate(_SPACES).split()))
    return b"".join(word + _HINT for word in words)
