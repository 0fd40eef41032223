"""Two users sign up. The one who has not confirmed after a wait gets a reminder."""

from helpers import SUFFIX, api, finished_runs, receiver

users, reminded = f"/structures/users_{SUFFIX}/objects", []
job = {
    "name": "Remind to confirm",
    "watch": {"structure": f"users_{SUFFIX}", "on": ["added"]},
    "steps": [
        {"type": "wait", "seconds": 3},  # Or 86400: waiting costs nothing.
        {"type": "check", "filter": {"confirmed": False}},
        {"type": "http", "url": receiver(reminded.append), "body": {"to": "{{email}}"}},
    ],
}
job_id = api("POST", "/jobs", job)["id"]
for name in ("quick", "slow"):
    api("PUT", f"{users}/{name}", {"email": f"{name}@example.com", "confirmed": False})
api("PATCH", f"{users}/quick", {"confirmed": True})

finished_runs(job_id, 2)
print("Reminded:", [reminder["to"] for reminder in reminded])
