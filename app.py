"""The Chalice app and its four Lambdas."""

from typing import Any

from chalice.app import Chalice, CloudWatchEvent, Rate, Response, SQSEvent

from chalicelib.engine.core import Engine
from chalicelib.model.clock import Clock
from chalicelib.steps.registry import STEPS

app = Chalice(app_name="almanac", configure_logs=False)
app.api.binary_types = ["*/*"]  # Or API Gateway would re-encode uploads as text.

engine = Engine(Clock(), STEPS)

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@app.route("/", methods=_METHODS, content_types=[])
@app.route("/{proxy+}", methods=_METHODS, content_types=[])
def api(**path: str) -> Response:
    """Every path comes here, so that an unknown one gets our 404 and not API Gateway's 403."""
    from chalicelib.api import gateway

    return gateway.serve(engine, app.current_request)


@app.schedule(Rate(1, unit=Rate.MINUTES), name="dispatcher")
def dispatcher(event: CloudWatchEvent) -> None:
    from chalicelib.engine import dispatcher

    dispatcher.tick(engine, resend=bool(event.detail.get("resend")))


@app.on_sqs_message(queue_arn={"Fn::GetAtt": ["WorkerQueue", "Arn"]}, batch_size=10, name="worker")  # type: ignore[arg-type]
def worker(event: SQSEvent) -> dict[str, Any]:
    from chalicelib.engine import worker

    return worker.consume(engine, "worker", event.to_dict())


@app.on_sqs_message(queue_arn={"Fn::GetAtt": ["ConverterQueue", "Arn"]}, batch_size=1, name="converter")  # type: ignore[arg-type]
def converter(event: SQSEvent) -> dict[str, Any]:
    from chalicelib.engine import worker

    return worker.consume(engine, "converter", event.to_dict())
