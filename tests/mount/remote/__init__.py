"""Stores with a bucket, on a real S3 server."""
