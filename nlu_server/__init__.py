"""Runs a trained model: its folder, the pipeline, backends, stores and the gRPC and HTTP service."""
