"""The torch modules that become a model's graphs. They need only torch and transformers."""
