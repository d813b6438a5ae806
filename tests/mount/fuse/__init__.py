"""The kernel's page cache, and the ways to mount."""
