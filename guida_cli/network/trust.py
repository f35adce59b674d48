"""The certificates of a private CA, which `browser.ca` names."""

import re
import ssl
import tempfile
from pathlib import Path
from typing import IO

from guida_cli.errors import UsageError

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def certificates(path: str) -> list[bytes]:
    """Reads a PEM or DER file, and returns its certificates as DER. Raises UsageError if it has none."""
    try:
        content = Path(path).read_bytes()
        found = [ssl.PEM_cert_to_DER_cert(pem.decode()) for pem in _PEM.findall(content)] or [content]
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=b"".join(found))
    except (ssl.SSLError, ValueError):
        raise UsageError(f"browser.ca: {path} holds no certificate in PEM or DER form") from None
    except OSError as error:
        raise UsageError(f"browser.ca: cannot read {path}: {error.strerror}") from None
    return found


def bundle(usual: str, private: str) -> IO[str]:
    """A temporary file with the certificates of both files, so that public sites still open."""
    file = tempfile.NamedTemporaryFile("w", prefix="guida-ca-", suffix=".pem")  # noqa: SIM115
    file.writelines(map(ssl.DER_cert_to_PEM_cert, certificates(private)))
    file.writelines(f"{pem.decode()}\n" for pem in _PEM.findall(Path(usual).read_bytes()))
    file.flush()
    return file
