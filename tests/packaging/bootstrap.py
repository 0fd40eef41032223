"""Lambda's part: import the handler, and call it with the event on standard input. The answer is the last line."""

import json
import os
import sys
from importlib import import_module
from types import SimpleNamespace

sys.path.insert(0, os.environ["LAMBDA_TASK_ROOT"])
module, _, name = os.environ["_HANDLER"].rpartition(".")
handler = getattr(import_module(module), name)
context = SimpleNamespace(function_name=name, aws_request_id="1", get_remaining_time_in_millis=lambda: 29_000)
answer = handler(json.load(sys.stdin), context)
print(json.dumps({"answer": answer, "modules": list(sys.modules)}))
