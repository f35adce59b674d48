"""Makes Chromium on Linux trust a private CA. It takes further roots only from an NSS database in its home."""

import ctypes
import threading
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_uint, c_ulong, c_void_p
from pathlib import Path

from guida_cli.network import trust

_TRUSTED_CA = 0x08 | 0x10
"""CERTDB_VALID_CA and CERTDB_TRUSTED_CA, which `certutil` writes as C."""
_ONE_DATABASE_AT_A_TIME = threading.Lock()


class _Item(Structure):
    _fields_ = (("type", c_int), ("data", c_char_p), ("length", c_uint))


def home_trusting(ca: str, folder: Path) -> dict[str, str]:
    """Makes such a home in the folder, with the NSS that Chromium itself needs. Returns its environment."""
    database = folder / "home/.pki/nssdb"
    database.mkdir(parents=True)
    nss = ctypes.CDLL("libnss3.so")
    nss.PK11_GetInternalKeySlot.restype = nss.CERT_GetDefaultCertDB.restype = c_void_p
    nss.CERT_NewTempCertificate.restype = c_void_p
    nss.CERT_NewTempCertificate.argtypes = (c_void_p, POINTER(_Item), c_char_p, c_int, c_int)
    with _ONE_DATABASE_AT_A_TIME:
        _check(nss.NSS_InitReadWrite(b"sql:" + bytes(database)))
        slot, store = c_void_p(nss.PK11_GetInternalKeySlot()), c_void_p(nss.CERT_GetDefaultCertDB())
        try:
            _check(nss.PK11_InitPin(slot, None, b""))
            for number, der in enumerate(trust.certificates(ca)):
                certificate = c_void_p(
                    nss.CERT_NewTempCertificate(store, byref(_Item(0, der, len(der))), None, 0, 1)
                )
                _check(
                    not certificate
                    or nss.PK11_ImportCert(slot, certificate, c_ulong(0), b"CA %d" % number, 0)
                )
                _check(nss.CERT_ChangeCertTrust(store, certificate, (c_uint * 3)(_TRUSTED_CA, 0, 0)))
                nss.CERT_DestroyCertificate(certificate)
        finally:
            nss.PK11_FreeSlot(slot)
            nss.NSS_Shutdown()
    return {"HOME": str(folder / "home")}


def _check(failed: int) -> None:
    if failed:
        raise OSError("NSS would not take the certificates of browser.ca")
