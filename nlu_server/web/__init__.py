"""The unary calls as JSON over HTTP. Only a server with `--http-port` imports this, and so aiohttp."""
