"""The parts that measure stored bytes."""
