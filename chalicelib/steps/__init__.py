"""One module a step. A step does its work and returns an outcome; only the engine commits it."""
