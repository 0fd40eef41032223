"""The templates, as CloudFormation would see them."""

import json
import os

from tests.packaging.tools import ROOT, SLOW, run

pytestmark = SLOW


def test_cfn_lint_passes_after_the_sam_transform(package, tools, tmp_path):
    transform = [tools / "python", ROOT / "tests/packaging/transform.py", package / "template.json"]
    plain = run(*transform, env=os.environ | {"AWS_DEFAULT_REGION": "us-east-1"})
    types = [resource["Type"] for resource in json.loads(plain)["Resources"].values()]
    assert types.count("AWS::Lambda::Function") == 4 and not any("Serverless" in name for name in types)
    (tmp_path / "plain.json").write_text(plain)
    templates = ["--template", tmp_path / "plain.json", package / "data.json"]
    assert run(tools / "cfn-lint", "--regions", "us-east-1", "eu-central-1", *templates).strip() == ""
