"""Prints a template as CloudFormation sees it after the SAM transform. It needs the requirements.txt beside it."""

import json
import sys
from pathlib import Path

from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

template = json.loads(Path(sys.argv[1]).read_text())
for resource in template["Resources"].values():
    if "CodeUri" in resource["Properties"]:
        resource["Properties"]["CodeUri"] = "s3://code/deployment.zip"
print(json.dumps(Translator({}, Parser()).translate(template, {}), indent=1))
