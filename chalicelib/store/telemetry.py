"""JSON logs and CloudWatch metrics, through Powertools."""

from typing import Literal

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from chalicelib.model import config

NAMESPACE = "Almanac"

Metric = Literal["Ticks", "Backlog", "Lateness", "RunsSucceeded", "RunsFailed", "RowsLoaded", "SetAside"]

logger = Logger(service="almanac")


def measure(values: dict[Metric, float]) -> None:
    """One line in the embedded metric format, under the dimension Installation (the table's name)."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)  # The shared kind is not safe between threads.
    metrics.add_dimension("Installation", config.table())
    for name, value in values.items():
        metrics.add_metric(name, MetricUnit.Milliseconds if name == "Lateness" else MetricUnit.Count, value)
    metrics.flush_metrics()
