"""The CloudFormation template: what Chalice makes of app.py, with the files of .chalice/ merged over it."""

import json
from typing import Any

from chalice.config import Config
from chalice.deploy import models
from chalice.deploy.appgraph import ApplicationGraphBuilder, DependencyBuilder
from chalice.deploy.deployer import BaseDeployStep, BuildStage, InjectDefaults, SwaggerBuilder
from chalice.deploy.swagger import CFNSwaggerGenerator
from chalice.deploy.validate import validate_routes
from chalice.package import PackageOptions, ResourceBuilder, SAMTemplateGenerator, TemplateDeepMerger

import app
from chalicelib.stack import project


class _Code(BaseDeployStep):
    """In place of Chalice's packager, which builds only for the Python that runs it, and hides its failures."""

    def __init__(self, uri: str, runtime: str) -> None:
        self._uri, self._runtime = uri, runtime

    def handle_lambdafunction(self, config: Config, resource: models.LambdaFunction) -> None:
        resource.deployment_package.filename, resource.runtime = self._uri, self._runtime


class _NoAccount(PackageOptions):
    """Chalice's own options need a region, and the template should suit any."""

    def __init__(self) -> None:
        pass

    def service_principal(self, service: str) -> str:
        return f"{service}.amazonaws.com"


def build(code_uri: str, runtime: str) -> dict[str, Any]:
    """`code_uri` is the zip's path from the template, or its s3:// address."""
    validate_routes(app.app.routes)
    settings = json.loads(project.file(".chalice/config.json").read_bytes())
    config = Config(user_provided_params={"chalice_app": app.app}, config_from_disk=settings)
    steps = BuildStage([InjectDefaults(), _Code(code_uri, runtime), SwaggerBuilder(CFNSwaggerGenerator())])
    resources = ResourceBuilder(ApplicationGraphBuilder(), DependencyBuilder(), steps).construct_resources(
        config, "dev"
    )
    template: dict[str, Any] = SAMTemplateGenerator(config, _NoAccount()).generate(resources)
    for name in ("resources.yaml", "monitoring.yaml"):
        template = TemplateDeepMerger().merge(project.read_yaml(name), template)
    dashboard = template["Resources"]["Dashboard"]["Properties"]
    dashboard["DashboardBody"] = {"Fn::Sub": json.dumps(dashboard["DashboardBody"], separators=(",", ":"))}
    return template


def data_only() -> dict[str, Any]:
    """What outlives a deleted stack, as a template that CloudFormation can import it into a new one with."""
    resources = project.read_yaml("resources.yaml")["Resources"]
    del resources["Bucket"]["DependsOn"], resources["Bucket"]["Properties"]["NotificationConfiguration"]
    return {"Resources": {id: resources[id] | {"DeletionPolicy": "Retain"} for id in ("Table", "Bucket", "Key")}}
