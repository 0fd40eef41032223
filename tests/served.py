"""A real `almanac serve`, in a process of its own."""

import os
import re
import subprocess
import sys
import time

import boto3

from tests.world import Client

TOKEN = "alm_served-test-key"


class Served:
    def __init__(self, folder, token=TOKEN, command=(sys.executable, "-m", "chalicelib.cli.main")):
        self._command = command
        self.data_dir, self.token = folder / "data", token
        self._output = folder / "serve.txt"
        self.port = self.aws_port = 0

    @property
    def output(self):
        return self._output.read_text()

    @property
    def env(self):
        """For `almanac` commands and AWS clients that talk to it."""
        return os.environ | {"ALMANAC_URL": self.url, "ALMANAC_TOKEN": self.token, "AWS_ENDPOINT_URL": self.aws_url}

    def start(self):
        """After `kill`, it starts again on the same ports and folder."""
        options = ["--port", self.port, "--aws-port", self.aws_port, "--data-dir", self.data_dir]
        command = [*self._command, "serve", *map(str, options)]
        with self._output.open("w") as output:
            environment = os.environ | {"ALMANAC_TOKEN": self.token or ""}
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        deadline = time.monotonic() + 120
        while "Ctrl+C" not in self.output:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"almanac serve did not start:\n{self.output}")
            time.sleep(0.05)
        self.url, self.port = re.search(r"running at (\S+:(\d+))", self.output).groups()
        self.aws_url, self.aws_port, self.bucket = re.search(
            r"SQS +(\S+:(\d+)) +\(bucket (\S+)\)", self.output
        ).groups()
        self.api = Client(self.url, self.token)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def aws(self, service, token=None):
        """A boto3 client, as a user's own process would make it."""
        session = boto3.Session(token or self.token, "unused", region_name="us-east-1")
        return session.client(service, endpoint_url=self.aws_url)

    def until(self, condition, seconds=30):
        """What `condition` gives, once that is true."""
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, f"Not within {seconds} s. The server said:\n{self.output}"
            time.sleep(0.05)
        return found
