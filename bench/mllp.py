#!/usr/bin/python3
"""Compares the tcp output with mllp_send, on python-hl7's server on loopback.

Both have one connection, and wait for each acknowledgement. The gateway is timed while it empties a queue, since
mllp_send has no intake to pay for, and mllp_send's start-up is not counted.
"""
import argparse
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

SERVER = Path(__file__).resolve().parent.parent / "tests/e2e/hl7_server.py"
CONFIG = """
input.ward = {{ type = "tcp", listen = "127.0.0.1:0", ack = "hl7", to = "lab" }}
output.lab = {{ type = "tcp", host = "127.0.0.1", port = {port} }}
"""


def frames(count: int) -> bytes:
    results = "".join(f"OBX|{n}|NM|2345-7^Glucose^LN||5.4|mmol/L|3.9-5.6|N|||F\r" for n in range(1, 16))
    head = "MSH|^~\\&|LIS|LAB|EHR|WARD|20260101120000||ORU^R01|{}|P|2.5\rPID|1||7||Doe^Jo\r"
    return "".join(f"\x0b{head.format(n)}{results}\x1c\r" for n in range(count)).encode()


@contextlib.contextmanager
def running(command: list[str | Path], log: Path, ready: str) -> Iterator[re.Match[str]]:
    """Gives the match of `ready` in the program's output."""
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not (found := re.search(ready, log.read_text(), re.DOTALL)):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.02)
            yield found
        finally:
            process.terminate()


def seconds_to_send(file: Path, port: str) -> float:
    began = time.monotonic()
    subprocess.run(["mllp_send", "--port", port, "--file", file, "127.0.0.1"], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def seconds_to_drain(api: Callable[[str, str], Any], count: int) -> float:
    wanted = api("GET", "")["sent"] + count
    began = time.monotonic()
    api("POST", "/start")
    while (counts := api("GET", ""))["sent"] < wanted:
        if counts["errors"] > 0 or (counts["queued"] == 0 and api("GET", "")["sent"] < wanted):
            sys.exit(f"not every message was sent: {counts}")
        time.sleep(0.02)
    return time.monotonic() - began


def measure(options: argparse.Namespace, work: Path, server_port: str, input_port: str, admin: str) -> None:
    def api(method: str, path: str) -> Any:
        headers = {"Authorization": "Bearer " + (work / "data/admin.token").read_text().strip()}
        request = urllib.request.Request(f"http://{admin}/api/components/lab{path}", method=method, headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)["data"]

    messages, nothing = work / "messages", work / "nothing"
    messages.write_bytes(frames(options.messages))
    nothing.write_bytes(b"")
    rounds = []
    for _ in range(options.rounds):
        start_up = seconds_to_send(nothing, server_port)
        direct = seconds_to_send(messages, server_port) - start_up
        api("POST", "/stop")
        intake = seconds_to_send(messages, input_port) - start_up
        rounds.append([options.messages / each for each in (direct, seconds_to_drain(api, options.messages), intake)])
    names = ("mllp_send to the server", "tcp output to the server", "mllp_send to a tcp input")
    for name, rates in zip(names, zip(*rounds)):
        print(f"{name:25} {statistics.median(rates):6.0f} a second ({min(rates):.0f} to {max(rates):.0f})")
    print(f"tcp output / mllp_send    {statistics.median(ours / theirs for theirs, ours, _ in rounds):6.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--safegate", default="build/safegate")
    parser.add_argument("--messages", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not Path(options.safegate).is_file():
        parser.error(f"there is no {options.safegate}; run `make`, or name the program with --safegate")
    # /tmp may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        work = Path(folder)
        with running([sys.executable, SERVER, "0", "--quiet"], work / "server.log", r"listening on (\d+)\n") as server:
            (work / "safegate.toml").write_text(CONFIG.format(port=server[1]))
            serve = [options.safegate, "serve", "--config", work / "safegate.toml", "--data", work / "data",
                     "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
            with running(serve, work / "gateway.log", r"listens on [\d.]+:(\d+).* admin=(\S+) ") as gateway:
                measure(options, work, server[1], gateway[1], gateway[2])


main()
