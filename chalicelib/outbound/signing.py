"""Standard Webhooks signatures, by which a receiver knows that a delivery is ours and is fresh."""

import base64
from secrets import token_bytes

from standardwebhooks import Webhook

from chalicelib.model.clock import SECOND, to_datetime


def new_secret() -> str:
    return "whsec_" + base64.b64encode(token_bytes(32)).decode()


def signed_headers(secrets: list[str], message_id: str, now: int, body: bytes) -> dict[str, str]:
    """One signature for each secret, so that a receiver may hold either the new one or the previous one."""
    moment = to_datetime(now)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(now // SECOND),
        "webhook-signature": " ".join(Webhook(secret).sign(message_id, moment, body) for secret in secrets),
    }
