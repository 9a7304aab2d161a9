"""What a file may leave in doubt: its encoding, its decimal mark and its sheet."""

import codecs
import sys
from collections.abc import Iterable
from typing import IO, NamedTuple

import chardet

from mnl_gym.logs.reading import cells

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
#: Windows-1250, Windows-874 and Big5 are left out, since chardet takes some Western files for them.
#: Without ISO-8859-9, more Turkish files are taken for Western.
_CODE_PAGES = [
    *("cp1252", "cp1251", "cp1253", "cp1254", "iso8859-9", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949"),
]
#: Those in which shops' files are likely to be saved.
COMMON_CODE_PAGES = [*_CODE_PAGES, "cp1250", "cp1257", "cp874", "big5"]


class Format(NamedTuple):
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    inherited: bool = False  #: these are the log's, and a catalogue may plainly differ

    def encoding_for(self, file: IO[bytes]) -> str:
        if self.encoding and not self.inherited:
            return self.encoding
        pages = [self.encoding] if self.encoding and is_code_page(self.encoding) else _CODE_PAGES
        encoding = chardet.detect(
            file.read(),
            max_bytes=sys.maxsize,  # the first accent may be in the last row
            include_encodings=_UNICODE + pages,
            no_match_encoding=pages[0],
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
