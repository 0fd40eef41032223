"""SES. Nothing leaves the machine: each message becomes a file in the data folder."""

import uuid
from collections.abc import Callable
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple

from chalicelib.local.service import Json, Operation, Refusal
from chalicelib.model.clock import Clock, to_datetime


class Mail(NamedTuple):
    sender: str
    to: list[str]
    subject: str
    body: str
    path: Path


class Mailbox:
    def __init__(self, folder: Path, clock: Clock) -> None:
        self._folder, self._clock = folder / "mail", clock
        self.on_mail: Callable[[Mail], None] = lambda mail: None
        self.operations: dict[str, Operation] = {"SendEmail": self._send}

    def _send(self, request: Json) -> Json:
        id, now = uuid.uuid4().hex, to_datetime(self._clock.now())
        content = request["Message"]
        mail = Mail(
            request["Source"],
            request["Destination"]["ToAddresses"],
            content["Subject"]["Data"],
            content["Body"]["Text"]["Data"],
            self._folder / f"{now:%Y%m%dT%H%M%SZ}-{id[:8]}.eml",
        )
        message = EmailMessage()
        try:
            message["From"], message["To"], message["Subject"] = mail.sender, ", ".join(mail.to), mail.subject
        except ValueError as error:
            raise Refusal("InvalidParameterValue", str(error)) from error
        message["Date"] = now
        message.set_content(mail.body, cte="8bit")
        self._folder.mkdir(exist_ok=True)
        mail.path.write_bytes(bytes(message))
        self.on_mail(mail)
        return {"MessageId": id}
