"""Ed25519 keys, and the DSSE envelope around an attestation."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import Error as SigningError
from securesystemslib.signer import CryptoSigner, Key, Signer, SSlibKey

from control_plane.errors import GateError

PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError, SigningError)


def create_key(private_path: Path, public_path: Path) -> None:
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    with os.fdopen(os.open(private_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.flush()
        os.fsync(file.fileno())
    public_path.write_bytes(
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    )


class SigningKey:
    def __init__(self, path: Path) -> None:
        try:
            key = serialization.load_pem_private_key(path.read_bytes(), None)
            self._signer: Signer = CryptoSigner(key)
        except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise GateError(
                f"The signing key {path} cannot be read: {error}",
                "Restore it from a backup, or replace it as docs/verifying.md says.",
            ) from error
        public = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        self.public_pem = key.public_key().public_bytes(*public).decode()
        self.public_key = self._signer.public_key

    def sign(self, payload: bytes) -> bytes:
        envelope = Envelope(payload, PAYLOAD_TYPE, {})
        envelope.sign(self._signer)
        return json.dumps(envelope.to_dict(), indent=2).encode() + b"\n"


def public_key_in(pem: bytes) -> Key:
    return SSlibKey.from_crypto(serialization.load_pem_public_key(pem))


def read_public_key(path: Path) -> Key:
    try:
        return public_key_in(path.read_bytes())
    except (OSError, ValueError, UnsupportedAlgorithm) as error:
        raise GateError(
            f"{path} is not a readable public key in PEM form.",
            "Give --key the gate's public-key.pem, which starts with -----BEGIN PUBLIC KEY-----.",
        ) from error


def _envelope(attestation: bytes) -> Envelope:
    try:
        envelope = Envelope.from_dict(json.loads(attestation))
    except _MALFORMED as error:
        raise GateError(
            "The attestation is not a DSSE envelope.", "Use a whole .intoto.json file."
        ) from error
    if envelope.payload_type != PAYLOAD_TYPE:
        raise GateError(f"The envelope's payload is not {PAYLOAD_TYPE}.", "Use a uni-gate attestation.")
    return envelope


def payload_of(attestation: bytes) -> bytes:
    """The payload, whoever signed it."""
    return _envelope(attestation).payload


def names_any_of(attestation: bytes, keys: Sequence[Key]) -> bool:
    """Whether the attestation claims one of `keys` as its signer, truly or not."""
    return any(key.keyid in _envelope(attestation).signatures for key in keys)


def signer_of(attestation: bytes, keys: Sequence[Key]) -> str:
    """The id of the key, among `keys`, that signed the attestation."""
    try:
        return next(iter(_envelope(attestation).verify(list(keys), 1)))
    except _MALFORMED as error:
        raise GateError(
            "No given key signed this attestation as it now reads.",
            "If the gate's key was replaced, pass each key with its own --key. Otherwise do not trust it.",
        ) from error
