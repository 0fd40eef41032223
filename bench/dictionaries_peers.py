"""What a user would write with pandas or DuckDB instead. Each prints its seconds, counted from after the imports.

python dictionaries_peers.py forward SOURCE_URL TARGET_URL SECRET to_json|to_dict|duckdb
python dictionaries_peers.py diff OLD.csv NEW.csv
"""

import base64
import hmac
import json
import sys
import tempfile
import time
from urllib.request import urlretrieve

import duckdb  # noqa: F401  (before the clock starts)
import pandas
import requests
from convert_peers import in_duckdb

TEXT = {"code": str, "name": str, "city": str, "note": str}
BATCH = 1000


def typed(source):
    frame = pandas.read_csv(source, dtype=TEXT)
    for name in TEXT:
        frame[name] = frame[name].str.strip()
    frame = frame.astype({"id": "int64", "quantity": "Int64", "price": float, "rate": float, "active": "boolean"})
    frame["since"] = pandas.to_datetime(frame["since"], format="%Y-%m-%d").dt.strftime("%Y-%m-%d")
    return frame[frame["code"].str.fullmatch(r"\d{8}") & (frame["price"] >= 0) & ~frame["id"].duplicated()]


def from_pandas(source, writer):
    """Unlike Almanac, it stores no version."""
    frame = typed(source).sort_values("id")
    yield len(frame)
    for start in range(0, len(frame), BATCH):
        rows = frame.iloc[start : start + BATCH]
        if writer == "to_json":
            yield rows.to_json(orient="records", force_ascii=False).encode()
        else:  # What `requests.post(json=...)` would do.
            yield json.dumps(rows.astype(object).where(rows.notna(), None).to_dict("records")).encode()


def from_duckdb(source):
    """The least that also keeps a version: one sorted Parquet file on the local disk."""
    with tempfile.TemporaryDirectory() as folder:
        urlretrieve(source, f"{folder}/source.csv")
        db = in_duckdb(f"{folder}/source.csv")
        yield db.execute("COPY (FROM t ORDER BY id) TO ?", [f"{folder}/version.parquet"]).fetchone()[0]
        db.execute("SELECT encode(to_json(v)) FROM read_parquet(?) v", [f"{folder}/version.parquet"])
        while rows := db.fetchmany(BATCH):
            yield b"[%b]" % b",".join([text for (text,) in rows])


def forward(source, target, secret, writer):
    """Download, type, validate, and post signed batches in key order. A source gives its row count first."""
    start, key = time.perf_counter(), base64.b64decode(secret.removeprefix("whsec_"))
    made = from_duckdb(source) if writer == "duckdb" else from_pandas(source, writer)
    batches, session = -(-next(made) // BATCH), requests.Session()
    session.trust_env = False
    for number, records in enumerate(made, 1):
        body = b'{"dictionary":"peer","batch":%d,"batches":%d,"records":%b,"removed":[]}' % (number, batches, records)
        id, now = f"msg_{number}", str(int(time.time()))
        signature = base64.b64encode(hmac.digest(key, f"{id}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        session.post(target, body, headers=headers).raise_for_status()
    print(time.perf_counter() - start)


def diff(old, new):
    """Both versions are Parquet files by the time the clock starts. Prints the time with reading them, and without."""
    for path in (old, new):
        typed(path).sort_values("id").to_parquet(f"{path}.parquet", index=False)
    for _ in sys.stdin:
        start = time.perf_counter()
        before, after = (pandas.read_parquet(f"{path}.parquet") for path in (old, new))
        read = time.perf_counter()
        both = before.merge(after, on="id", how="outer", suffixes=("_old", "_new"), indicator=True)
        differs = both["_merge"] != "both"
        for name in before.columns.drop("id"):
            was, now = both[f"{name}_old"], both[f"{name}_new"]
            differs |= (was != now).fillna(True) & ~(was.isna() & now.isna())
        changes = both[differs]
        changes.to_json(orient="records", force_ascii=False)
        print(time.perf_counter() - start, time.perf_counter() - read, len(changes), flush=True)


if __name__ == "__main__":
    {"forward": forward, "diff": diff}[sys.argv[1]](*sys.argv[2:])
