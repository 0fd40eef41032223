"""A receiver that keeps Almanac's dictionaries in SQLite. It verifies each batch, stages it, and commits at the last.

ALMANAC_SIGNING_SECRET=whsec_... python examples/receiver.py [PORT] [DATABASE]
"""

import os
import sqlite3
import sys
from decimal import Decimal
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer

import msgspec
from standardwebhooks import Webhook, WebhookVerificationError

decode = msgspec.json.Decoder(float_hook=Decimal).decode  # 17.7250 keeps its digits.
encode = msgspec.json.Encoder(decimal_format="number", order="sorted").encode

TABLES = """
CREATE TABLE IF NOT EXISTS versions (dictionary PRIMARY KEY, version);
CREATE TABLE IF NOT EXISTS staged (dictionary, version, batch, body, PRIMARY KEY (dictionary, version, batch));
CREATE TABLE IF NOT EXISTS records (dictionary, key, record);
CREATE INDEX IF NOT EXISTS records_by_key ON records (dictionary, key);
"""


def receive(db, body):
    """Take one batch, and give the status to answer with."""
    batch = decode(body)
    code, version = batch["dictionary"], batch["version"]
    (held,) = db.execute("SELECT version FROM versions WHERE dictionary = ?", [code]).fetchone() or [0]
    if batch["mode"] == "link":
        return 422
    if version < held or (version == held and batch["mode"] == "changes"):
        return 200  # A repeat.
    if batch["mode"] == "changes" and held < batch["baseVersion"]:
        return 409  # We lack what the changes build on, so Almanac will send everything.
    with db:
        if batch["batch"] == 1:
            db.execute("DELETE FROM staged WHERE dictionary = ?", [code])
        db.execute("REPLACE INTO staged VALUES (?, ?, ?, ?)", [code, version, batch["batch"], body])
        if batch["batch"] < batch["batches"]:
            return 200
        mine = "FROM staged WHERE dictionary = ? AND version = ?"
        if db.execute(f"SELECT count(*) {mine}", [code, version]).fetchone()[0] != batch["batches"]:
            return 200 if version == held else 409
        if batch["mode"] == "full":
            db.execute("DELETE FROM records WHERE dictionary = ?", [code])
        for (staged,) in db.execute(f"SELECT body {mine} ORDER BY batch", [code, version]):
            apply(db, decode(staged))
        db.execute("REPLACE INTO versions VALUES (?, ?)", [code, version])
        db.execute("DELETE FROM staged WHERE dictionary = ?", [code])
    return 200


def apply(db, batch):
    code, names = batch["dictionary"], batch["schema"]["primaryKey"]

    def key(record):  # Without a primary key, a record is its own. In a key, 1.5 and 1.50 are one number.
        parts = [str(Fraction(part)) if type(part) in (int, Decimal) else part for part in map(record.get, names)]
        return encode(parts or record).decode()

    replaced = batch["records"] if names and batch["mode"] == "changes" else []
    db.executemany(
        "DELETE FROM records WHERE rowid = (SELECT rowid FROM records WHERE dictionary = ? AND key = ?)",
        [(code, key(record)) for record in batch["removed"] + replaced],
    )
    rows = [(code, key(record), encode(record).decode()) for record in batch["records"]]
    db.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)


def main(port="9000", database="received.sqlite"):
    webhook, db = Webhook(os.environ["ALMANAC_SIGNING_SECRET"]), sqlite3.connect(database)
    db.executescript(TABLES)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                webhook.verify(body, dict(self.headers))
            except (WebhookVerificationError, ValueError):
                self.send_response(401)
            else:
                self.send_response(receive(db, body))
            self.end_headers()

    server = HTTPServer(("127.0.0.1", int(port)), Handler)
    print(f"Listening at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
