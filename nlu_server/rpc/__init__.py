"""The service over gRPC: handlers, bounded parsing, health and the listening sockets."""
