"""The `queue` step: one signed message."""

from chalicelib.model.outcome import Context, Done
from chalicelib.model.step import QueueStep
from chalicelib.model.template import render_text
from chalicelib.steps import deliver


def call(context: Context, step: QueueStep) -> Done:
    queue, exchange, routing = (render_text(part, context.scope) for part in (step.queue, step.exchange, step.routing))
    body = deliver.body_of(context, step)
    deliver.to_queue(context, queue, exchange, routing, body, deliver.message_id(context, step.id))
    return Done(message=f"Sent to {exchange or queue or routing}")
