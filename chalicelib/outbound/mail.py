"""Alarm mail, through SES."""

import re
from typing import Any

from chalicelib.model.errors import Invalid
from chalicelib.outbound.aws import faults_of

_ADDRESS = re.compile(r"([\w.!#$%&'*+/=?^`{|}~-]+)@([^\s@<>()\[\]\\,;:\"]+)", re.ASCII)
_SUBJECT_LENGTH = 200


def send(ses_client: Any, sender: str, to: str, subject: str, text: str) -> None:
    """`to` is one address, or several with commas or semicolons between them. The mail is plain text."""
    if not sender:
        raise Invalid("No mail can be sent: the operator has not set ALMANAC_SENDER")
    recipients = [_address(address.strip()) for address in re.split("[,;]", to) if address.strip()]
    if not recipients:
        raise Invalid("No mail can be sent: there is no address to send it to")
    # One line, in which "=?" cannot open an encoded word that a mail reader would turn into other text.
    line = "".join(filter(str.isprintable, " ".join(subject.split()))).replace("=?", "= ?")[:_SUBJECT_LENGTH]
    with faults_of(f"Mail to {', '.join(recipients)}"):
        ses_client.send_email(
            Source=sender,
            Destination={"ToAddresses": recipients},
            Message={
                "Subject": {"Data": line, "Charset": "UTF-8"},
                "Body": {"Text": {"Data": text, "Charset": "UTF-8"}},
            },
        )


def _address(text: str) -> str:
    """SES takes only ASCII, so a domain such as пример.рф goes as Punycode."""
    match = _ADDRESS.fullmatch(text)
    try:
        if match and text.isprintable():
            return f"{match[1]}@{match[2].encode('idna').decode()}"
    except UnicodeError:
        pass
    raise Invalid(f"{text!r} is not an email address")
