"""Mutual TLS between all who hold a job's identity."""

from __future__ import annotations

import os
import ssl

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO


def context(pem: bytes, *, server: bool) -> ssl.SSLContext:
    """Presents the certificate in `pem`, and trusts that one alone."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    tls.minimum_version = ssl.TLSVersion.TLSv1_3
    tls.set_ecdh_curve("prime256v1")  # with the default, X25519, a handshake takes 4 times as long
    tls.check_hostname = False
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    if server:
        tls.num_tickets = 0  # no session is ever resumed
    with _nameless_file() as file:  # ssl loads a key only from a path
        file.write(pem)
        file.flush()
        path = f"/proc/self/fd/{file.fileno()}"
        tls.load_cert_chain(path)
        tls.load_verify_locations(path)
    return tls


def _nameless_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("identity"), "wb")
    import tempfile  # portable builds of Python may lack memfd_create

    return tempfile.TemporaryFile()
