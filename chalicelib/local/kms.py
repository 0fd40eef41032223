"""KMS, from the data folder's key. moto's keys die with the process, and its cipher text is not ours to keep."""

import hmac
import json
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from chalicelib.local.service import Json, Operation, Refusal

_FORMAT = b"\x01"  # Then a 12-byte nonce, and AES-256-GCM over the text with the encryption context as its label.
_NONCE = 12
_MAX_TEXT = 4096


class Kms:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(hmac.digest(key, b"secrets", "sha256"))
        self.operations: dict[str, Operation] = {"Encrypt": self._encrypt, "Decrypt": self._decrypt}

    def _encrypt(self, request: Json) -> Json:
        if not 0 < len(request["Plaintext"]) <= _MAX_TEXT:
            raise Refusal("ValidationException", f"Plaintext must have 1 to {_MAX_TEXT} bytes")
        nonce = os.urandom(_NONCE)
        return {"CiphertextBlob": _FORMAT + nonce + self._cipher.encrypt(nonce, request["Plaintext"], _label(request))}

    def _decrypt(self, request: Json) -> Json:
        blob = request["CiphertextBlob"].removeprefix(_FORMAT)
        try:
            return {"Plaintext": self._cipher.decrypt(blob[:_NONCE], blob[_NONCE:], _label(request))}
        except (InvalidTag, ValueError) as error:
            raise Refusal("InvalidCiphertextException", "This key and context did not encrypt that text") from error


def _label(request: Json) -> bytes:
    return json.dumps(request.get("EncryptionContext", {}), sort_keys=True).encode()
