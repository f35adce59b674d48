"""A compressed body arrives whole, or is an error."""

import gzip
import sys
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.network.codings import decoders_for
from guida_cli.network.errors import TransferFailed
from guida_cli.network.messages import Answer
from tests.network.test_sending import send

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKERS = {
    "gzip": lambda parts: b"".join(map(gzip.compress, parts)),
    "zstd": lambda parts: b"".join(map(zstd.compress, parts)),
    "br": lambda parts: brotli.compress(b"".join(parts), quality=1),
    "deflate": lambda parts: zlib.compress(b"".join(parts)),
    "Deflate": lambda parts: zlib.compress(b"".join(parts), wbits=-15),
    "gzip, br": lambda parts: brotli.compress(b"".join(map(gzip.compress, parts)), quality=1),
}
parts = st.lists(st.binary(max_size=40) | st.just(b"row\n" * 200_000), min_size=1, max_size=3)


def pieces_of(coding, packed, step):
    pieces = []
    decoders = decoders_for(Answer("", headers={"content-encoding": [coding]}), pieces.append)
    for start in range(0, len(packed), step):
        decoders[0].write(packed[start : start + step])
    for decoder in decoders:
        decoder.finish()
    return pieces


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(list(PACKERS)), parts, st.sampled_from([1, 2, 7, 1 << 20]))
def test_a_body_is_the_same_however_it_arrives(coding, parts, step):
    pieces = pieces_of(coding, PACKERS[coding](parts), step)
    assert b"".join(pieces) == b"".join(parts)
    assert all(len(piece) < 600_000 for piece in pieces)


@pytest.mark.parametrize("coding", PACKERS)
def test_a_body_that_is_cut_anywhere_is_an_error(coding):
    packed = PACKERS[coding]([b"one row\nanother row\n"])
    for length in range(1, len(packed)):
        with pytest.raises(TransferFailed):
            pieces_of(coding, packed[:length], 5)


async def test_the_client_reads_every_member_and_refuses_a_cut(site):
    packed, headers = PACKERS["gzip"]([b"a", b"b"]), {"Content-Encoding": "gzip"}
    assert (await send("POST", site.page(packed, headers=headers))).result.body == "ab"
    assert "is cut off" in str((await send("POST", site.page(packed[:-3], headers=headers))).result)
    assert (await send("POST", site.page(b"", headers=headers))).status == 200
