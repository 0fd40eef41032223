from tests.loading import loads  # noqa: F401
