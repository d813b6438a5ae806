"""The parts that measure time and memory."""
