"""Starts a server and streams a conversation through it: `python examples/demo.py MODEL`."""

import csv
import socket
import subprocess
import sys
from pathlib import Path

from nlu_client import Client

CONVERSATION = Path(__file__).with_name("restaurant") / "demo.csv"


def stream_conversation(address: str) -> None:
    # The client keeps trying until its deadline, so the server may still be starting.
    with Client(address, timeout=60) as client, CONVERSATION.open(encoding="utf-8", newline="") as file:
        conversation = client.conversation()
        for row in csv.DictReader(file):
            prediction = conversation.say(row["speaker"], row["text"])
            label = f"{prediction.intent:<16} {prediction.confidence:.2f}" if prediction.intent else ""
            print(f"{row['speaker']:>4}: {row['text']:<49} {label}".rstrip())
            for entity in prediction.entities:
                readings = " or ".join(map(str, (entity.value, *entity.alternatives)))
                print(f"{'':8}{entity.text} -> {entity.entity} = {readings}")


def main(model: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    cli = Path(sys.executable).with_name("nlu-cli")
    with subprocess.Popen([cli, "serve", "--model", model, "--port", str(port), "--log-level", "warning"]) as server:
        try:
            stream_conversation(f"127.0.0.1:{port}")
        finally:
            server.terminate()
    print(f"\nTry your own turns: {cli} chat --model {model}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
