"""The service over gRPC: handlers, the guard, health and the listening sockets."""
