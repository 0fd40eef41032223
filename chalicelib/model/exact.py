"""JSON whose numbers keep their digits: a fraction is a Decimal in Python and a plain number on the wire."""

from decimal import Decimal
from typing import Any

import msgspec

from chalicelib.model.errors import Invalid

Raw = msgspec.Raw  # JSON that is already encoded passes through `dumps` untouched.

_encoder = msgspec.json.Encoder(decimal_format="number")
_decoder = msgspec.json.Decoder(float_hook=Decimal)


def dumps(value: object) -> bytes:
    return _encoder.encode(value)


def loads(text: bytes | str) -> Any:
    try:
        return _decoder.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError, ArithmeticError) as error:
        raise Invalid(f"Not valid JSON: {error}") from error
