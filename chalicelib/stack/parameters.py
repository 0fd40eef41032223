"""The stack's parameters, checked before anything is built on them."""

import ipaddress
import re
from collections.abc import Mapping

from chalicelib.model.errors import Invalid
from chalicelib.stack import project


def settle(given: Mapping[str, str], before: Mapping[str, str]) -> dict[str, str]:
    """Every parameter's value. One that is not `given` stays as `before`. A list may have commas or spaces."""
    declared = project.read_yaml("resources.yaml")["Parameters"]
    tidy = {name: ",".join(text.replace(",", " ").split()) for name, text in given.items()}
    values = {name: tidy.get(name, before.get(name, each["Default"])) for name, each in declared.items()}
    for name, value in values.items():
        if not re.fullmatch(declared[name]["AllowedPattern"], value):
            raise Invalid(f"'{value}' is no value for {name}. {declared[name]['Description']}")
    if int(values["Shards"]) < int(before.get("Shards", 1)):
        raise Invalid(f"The stack has {before['Shards']} shards, and that may only be raised: runs are listed in each")
    if bool(values["Subnets"]) != bool(values["SecurityGroups"]):
        raise Invalid("Subnets and security groups go together: give both, or neither")
    for network in filter(None, values["AllowNetworks"].split(",")):
        try:
            ipaddress.ip_network(network, strict=False)
        except ValueError as error:
            raise Invalid(f"AllowNetworks: {error}") from error
    return values
