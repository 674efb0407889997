"""Runs the pipeline for the service: in batches, on threads, and with the newest model."""
