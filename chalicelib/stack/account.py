"""The operator's AWS account, and a stack in it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import boto3
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from pynamodb.exceptions import PynamoDBException

from chalicelib.model.errors import AlmanacError, Invalid

_NAME = re.compile(r"[a-z][a-z0-9-]{1,28}[a-z0-9]")  # It begins the bucket's name, which has 63 characters at most.


class Stack(NamedTuple):
    id: str
    status: str
    parameters: dict[str, str]
    outputs: dict[str, str]

    @property
    def url(self) -> str:
        return self.outputs["EndpointURL"].rstrip("/")


class Account:
    """Reached as the AWS command line would reach it: by AWS_PROFILE, or the other AWS_ variables."""

    def __init__(self, stack_name: str, region: str | None = None) -> None:
        if not _NAME.fullmatch(stack_name):
            raise Invalid("The stack's name must be 3 to 30 small letters, digits and hyphens, from a letter on")
        self.stack_name = stack_name
        self._session = boto3.Session(region_name=region or os.environ.get("AWS_REGION"))
        self.region: str = self._session.region_name
        if not self.region:
            raise Invalid("No AWS region is set; give --region, or set AWS_REGION")
        self._clients: dict[str, Any] = {}

    def client(self, service: str) -> Any:
        if service not in self._clients:
            self._clients[service] = self._session.client(service)
        return self._clients[service]

    def stack(self) -> Stack | None:
        try:
            (found,) = self.client("cloudformation").describe_stacks(StackName=self.stack_name)["Stacks"]
        except ClientError as error:
            if "does not exist" in str(error):
                return None
            raise
        parameters = {each["ParameterKey"]: each["ParameterValue"] for each in found.get("Parameters", [])}
        outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", [])}
        return Stack(found["StackId"], found["StackStatus"], parameters, outputs)

    def open_table(self, stack: Stack) -> None:
        """Point chalicelib.store at the stack's table, as the Lambdas' environment does."""
        os.environ.update(ALMANAC_TABLE=stack.outputs["Table"], AWS_REGION=self.region)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except NoCredentialsError as error:
        raise AlmanacError("No AWS credentials were found; set AWS_PROFILE, or run `aws configure`") from error
    except (BotoCoreError, ClientError, PynamoDBException, boto3.exceptions.Boto3Error) as error:
        raise AlmanacError(f"AWS refused: {error}") from error
