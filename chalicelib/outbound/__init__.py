"""Everything that leaves Almanac: guarded HTTP, signing, AMQP and mail."""
