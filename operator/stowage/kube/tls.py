"""Which authorities we trust, and the certificate that we show."""

import ssl
import tempfile
from pathlib import Path


class Tls:
    """All is in PEM. With no `authority`, the system's are trusted. A bad part raises `OSError`."""

    def __init__(self, authority: bytes, verify: bool, certificate: bytes, key: bytes) -> None:
        self.authority, self.verify, self.certificate, self.key = authority, verify, certificate, key
        self.context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
        """The same settings in the form that Kopf takes."""
        # Accept the authorities that Go clients accept: intermediates, and those with no key identifier.
        self.context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if not verify:
            self.context.check_hostname, self.context.verify_mode = False, ssl.CERT_NONE
        if certificate:
            with tempfile.TemporaryDirectory() as folder:  # `ssl` takes a key only from a file.
                pair = Path(folder, "client.pem")
                pair.write_bytes(certificate + b"\n" + key)
                self.context.load_cert_chain(pair)
