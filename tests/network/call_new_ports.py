"""call_new_ports.py DIRECTORY PID: calls, without the token, each port that a rank has opened since the first run."""

import socket
import struct
import sys
from pathlib import Path

LISTENING = "0A"
# Nothing, less than a greeting, a greeting with a token of zeroes and a frame behind it, and text.
CALLS = (b"", b"\0" * 8, b"\0" * 32 + struct.pack("II", 64, 0) + b"\1" * 64, b"GET / HTTP/1.0\r\n\r\n" * 100)


def ports_of(process: Path) -> set[str]:
    sockets = {str(link.readlink()) for link in (process / "fd").iterdir()}
    return {
        f"{table} {int(row[1].split(':')[1], 16)}"
        for table in ("tcp", "tcp6", "udp", "udp6")
        if (process / "net" / table).exists()
        for row in map(str.split, (process / "net" / table).read_text().splitlines()[1:])
        if f"socket:[{row[9]}]" in sockets and (row[3] == LISTENING or table.startswith("udp"))
    }


def is_turned_away(port: int, words: bytes) -> bool:
    with socket.create_connection((socket.gethostname(), port), timeout=30) as caller:
        caller.sendall(words)
        try:
            return caller.recv(1) == b""
        except ConnectionResetError:
            return True


def main() -> None:
    directory, process = sys.argv[1:]
    ports = ports_of(Path("/proc", process))
    known = Path(directory, f"{socket.gethostname()}-{process}")
    if not known.exists():
        known.write_text("\n".join(ports))
        return
    for entry in ports - set(known.read_text().splitlines()):
        protocol, port = entry.split()
        is_shut = protocol.startswith("tcp") and all(is_turned_away(int(port), words) for words in CALLS)
        sys.stdout.write(f"{'' if is_shut else 'not '}turned away at {entry}\n")


if __name__ == "__main__":
    main()
