"""Stubs generated from `protos/nlu/v1/nlu.proto` by `make stubs`."""
