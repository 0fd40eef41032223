"""Shorthand for tests that drive jobs through the API."""

from chalicelib.model.clock import iso


class Crash(BaseException):
    """Passes every handler, as the death of a Lambda does."""


def ok(response, status=None):
    assert response.status_code == status if status else response.status_code < 300, response
    return response.json() if response.content else None


def cause(response, status=400):
    assert response.status_code == status, response
    return response.json()["invalid params"]


class Jobs:
    def __init__(self, world, server):
        self.world, self.server, self.api = world, server, world.api

    def call(self, path="/hook", **step):
        return {"type": "http", "url": self.server.url + path, **step}

    def create(self, id, **fields):
        """By default the job calls /ID at the receiver."""
        job = {"id": id, "name": id, "steps": [self.call(f"/{id}")], **fields}
        return ok(self.api.post("/jobs", json=job), 201)

    def start(self, job, **body):
        return ok(self.api.post(f"/jobs/{job}/runs", json=body), 202)["id"]

    def run(self, id):
        return ok(self.api.get(f"/runs/{id}"))

    def listed(self, path, **params):
        page = {"next": None}
        items = []
        while True:
            page = ok(self.api.get(path, params={"limit": 1000, **params, "cursor": page["next"]}))
            items += page["items"]
            if not page["next"]:
                return items

    def runs(self, job, **params):
        """Oldest first."""
        return self.listed(f"/jobs/{job}/runs", **params)[::-1]

    def statuses(self, job):
        return [run["status"] for run in self.runs(job)]

    def log(self, job):
        return [event["message"] for event in self.listed(f"/jobs/{job}/events")]

    def slots(self, job):
        """The scheduled times of the job's deliveries, as HH:MM:SS, in order of arrival."""
        return [request.headers["almanac-scheduled-at"][11:19] for request in self.server.to(f"/{job}")]

    def arrivals(self, path, *answers):
        """Note the controlled clock's time at each request, and answer with `answers` in turn, then with 200."""
        times, answers = [], list(answers)
        self.server.on(path, lambda request: times.append(self.world.now) or (answers.pop(0) if answers else 200))
        return times

    def soon(self, seconds):
        return iso(self.world.now + seconds * 1000)

    def put(self, structure, id, **fields):
        return ok(self.api.put(f"/structures/{structure}/objects/{id}", json=fields))
