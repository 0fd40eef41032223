"""Secrets at rest. Each is encrypted by KMS for one tenant, and opens for no other."""

import base64
from collections.abc import Mapping
from functools import lru_cache, partial

from chalicelib.model import config
from chalicelib.model.endpoint import Seal
from chalicelib.model.errors import TooLarge
from chalicelib.store import aws

_FORMAT = "kms1:"
MAX_SECRET = 4095  # KMS takes 4,096 bytes and refuses none at all, hence the padding byte below.


def seal(tenant: str, text: str) -> str:
    plain = text.encode()
    if len(plain) > MAX_SECRET:
        raise TooLarge(f"A header value or password has {len(plain):,} bytes; the limit is {MAX_SECRET:,}")
    answer = aws.client("kms").encrypt(
        KeyId=config.kms_key(), Plaintext=b"." + plain, EncryptionContext={"tenant": tenant}
    )
    return _FORMAT + base64.b64encode(answer["CiphertextBlob"]).decode()


def sealer(tenant: str) -> Seal:
    return partial(seal, tenant)


@lru_cache(maxsize=4096)
def unseal(tenant: str, sealed: str) -> str:
    blob = base64.b64decode(sealed.removeprefix(_FORMAT))
    plain: bytes = aws.client("kms").decrypt(CiphertextBlob=blob, EncryptionContext={"tenant": tenant})["Plaintext"]
    return plain[1:].decode()


def unseal_headers(tenant: str, headers: Mapping[str, str]) -> dict[str, str]:
    return {name: unseal(tenant, value) for name, value in headers.items()}
