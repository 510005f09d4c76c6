"""With this folder on PYTHONPATH, Python refuses to reach any other host, and notes the attempt in ~/refused.txt."""

import sys
from pathlib import Path

_HERE = (None, "", "localhost", "127.0.0.1", "0.0.0.0", "::", "::1")


def _refuse_other_hosts(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _HERE and host != __import__("socket").gethostname():
        with (Path.home() / "refused.txt").open("a") as notes:
            print(sys.argv[0], host, file=notes)
        raise ConnectionRefusedError(f"the tests do not reach {host}")


sys.addaudithook(_refuse_other_hosts)
