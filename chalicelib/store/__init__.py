"""The table, the bucket, the queues and the secrets."""
