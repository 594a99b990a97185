"""A test authority, and the one certificate that it signs for all of the private network's hosts."""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

AUTHORITY_NAME = "Test network authority"


@dataclass(frozen=True)
class Certificates:
    authority: Path
    # The SHA-256 of the hosts' certificate in hex, and that of its public key in base64.
    fingerprint: str
    public_key_pin: str

    @classmethod
    def create(cls, folder: Path, hosts: list[str]) -> Certificates:
        """Writes authority.pem, and hosts.pem with its key."""
        authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        authority = (
            _unsigned(AUTHORITY_NAME, authority_key, authority_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(x509.KeyUsage(*[False] * 5, True, True, False, False), critical=True)
            .sign(authority_key, hashes.SHA256())
        )
        certificate = (
            _unsigned("Test network host", key, authority_key)
            .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
            .sign(authority_key, hashes.SHA256())
        )
        (folder / "authority.pem").write_bytes(authority.public_bytes(Encoding.PEM))
        private_key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / "hosts.pem").write_bytes(certificate.public_bytes(Encoding.PEM) + private_key)
        public_key = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return cls(
            authority=folder / "authority.pem",
            fingerprint=certificate.fingerprint(hashes.SHA256()).hex(),
            public_key_pin=base64.b64encode(hashlib.sha256(public_key).digest()).decode(),
        )


def _unsigned(
    name: str, key: ec.EllipticCurvePrivateKey, issuer_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={AUTHORITY_NAME}"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
    )
