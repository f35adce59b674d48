"""A workbook that is written row by row, and that fails plainly when the disk is full."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.writer.excel import ExcelWriter


@contextmanager
def streamed_book(out: BinaryIO) -> Iterator[Workbook]:
    """Saves it at the end. Raises OSError if that, or a temporary file, cannot be written.

    `Workbook.save` would leave its files open then, and each would print a traceback as it is collected.
    """
    book = Workbook(write_only=True)
    try:
        yield book
        with ZipFile(out, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).write_data()
    except Exception as error:
        for sheet in book.worksheets:
            with suppress(Exception):
                sheet.close()
        # Where lxml is installed, openpyxl writes with it, and a failure is an error such as "IO_ENOSPC".
        if str(error).startswith("IO_"):
            number = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
            raise OSError(number, os.strerror(number)) from None
        raise
