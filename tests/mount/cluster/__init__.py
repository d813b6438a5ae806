"""Several mounts of one store, each in a network namespace, on PostgreSQL."""
