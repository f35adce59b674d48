"""Decompressing a body as it arrives, so that it is whole or else an error.

libcurl stops after the first member of a gzip, and takes a stream that is cut off for a whole one.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from guida_cli.network.errors import TransferFailed
from guida_cli.network.messages import Answer, Write

ACCEPTED = "gzip, deflate, br, zstd"

_PIECE = 256 * 1024
"""A few bytes may unpack to gigabytes, so the output is handed on in pieces."""
_MOST_CODINGS = 5
_DAMAGED = "net::ERR_CONTENT_DECODING_FAILED"
_GZIP_START = b"\x1f\x8b"


class _Stream(Protocol):
    def unpack(self, data: bytes) -> Iterator[bytes]: ...

    @property
    def rest(self) -> bytes | None:
        """What has followed its end. None until it has ended."""


class _Zlib:
    def __init__(self, window_bits: int) -> None:
        self._inflater = zlib.decompressobj(window_bits)

    def unpack(self, data: bytes) -> Iterator[bytes]:
        try:
            while not self._inflater.eof and (piece := self._inflater.decompress(data, _PIECE)):
                yield piece
                data = self._inflater.unconsumed_tail
        except zlib.error:
            raise TransferFailed(_DAMAGED) from None

    @property
    def rest(self) -> bytes | None:
        return self._inflater.unused_data if self._inflater.eof else None


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self._reader, self._error = brotli.Decompressor(), brotli.error

    def unpack(self, data: bytes) -> Iterator[bytes]:
        try:
            while piece := self._reader.process(data, output_buffer_limit=_PIECE):
                yield piece
                data = b""
        except self._error:
            raise TransferFailed(_DAMAGED) from None

    @property
    def rest(self) -> bytes | None:
        return b"" if self._reader.is_finished() else None


class _Zstd:
    def __init__(self) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        self._reader: Any = zstd.ZstdDecompressor()
        self._error = zstd.ZstdError

    def unpack(self, data: bytes) -> Iterator[bytes]:
        try:
            while not self._reader.eof and (data or not self._reader.needs_input):
                yield self._reader.decompress(data, _PIECE)
                data = b""
        except self._error:
            raise TransferFailed(_DAMAGED) from None

    @property
    def rest(self) -> bytes | None:
        return self._reader.unused_data if self._reader.eof else None


def _gzip(start: bytes, is_first: bool) -> _Stream | None:
    """Some servers add a comment after the last member."""
    return _Zlib(zlib.MAX_WBITS | 16) if is_first or start.startswith(_GZIP_START) else None


def _deflate(start: bytes, is_first: bool) -> _Stream | None:
    """Some servers leave zlib's header out."""
    has_header = start[0] & 0x0F == zlib.DEFLATED and not int.from_bytes(start[:2]) % 31
    return _Zlib(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS) if is_first else None


_OpenStream = Callable[[bytes, bool], _Stream | None]
"""Is given the first bytes of a stream, and whether it is the body's first. None ignores the rest of the body."""
_CODINGS: dict[str, _OpenStream] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": lambda _, is_first: _Brotli() if is_first else None,
    "zstd": lambda *_: _Zstd(),
}


class Decoder:
    """Undoes one coding of a body, which may be several streams in a row."""

    def __init__(self, open_stream: _OpenStream, write: Write) -> None:
        self._open_stream = open_stream
        self._write = write
        self._stream: _Stream | None = None
        self._unread = b""
        self._is_first = True
        self._ignores_the_rest = False

    def write(self, data: bytes, *, is_last: bool = False) -> None:
        data, self._unread = self._unread + data, b""
        while data and not self._ignores_the_rest:
            if not self._stream and len(data) < len(_GZIP_START) and not is_last:
                self._unread = data
                return
            self._stream = stream = self._stream or self._open_stream(data, self._is_first)
            self._ignores_the_rest, self._is_first = not stream, False
            if stream:
                for piece in stream.unpack(data):
                    self._write(piece)
                if (rest := stream.rest) is None:
                    return
                data, self._stream = rest, None

    def finish(self) -> None:
        self.write(b"", is_last=True)
        if self._stream:
            raise TransferFailed(f"{_DAMAGED} (the compressed body is cut off)")


def decoders_for(answer: Answer, write: Write) -> list[Decoder]:
    """Write the body to the first, and then finish each. The last writes to `write`.

    Servers put all sorts of things into Content-Encoding, and browsers then take the body as it is.
    """
    names = ",".join(answer.headers.get("content-encoding", ())).lower().replace(",", " ").split()
    if len(names) > _MOST_CODINGS:
        raise TransferFailed(_DAMAGED)
    decoders: list[Decoder] = []
    for name in names:
        if name in _CODINGS:
            decoders.insert(0, Decoder(_CODINGS[name], decoders[0].write if decoders else write))
    return decoders
