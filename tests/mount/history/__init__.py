"""Killed writers, versions, snapshots, and the commands that manage them."""
