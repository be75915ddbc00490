"""A download that survives stalls and drops, and goes on from where it stopped."""

import sys
import time
from pathlib import Path

import requests
from tqdm import tqdm
from urllib3.exceptions import ReadTimeoutError

TIMEOUT = (15, 60)  # seconds to connect, and to wait for more bytes
PAUSES = (1, 2, 4, 8)  # seconds before each further try; any progress starts the count again


def fetch(url: str, partial: Path, part: range | None = None) -> None:
    """Add to `partial` until it is the whole file, or that `part` of its bytes.

    Raises `ConnectionError` with the cause.
    """
    partial.touch()
    furthest, pauses = partial.stat().st_size, iter(PAUSES)
    while True:
        try:
            return _fetch_rest(url, partial, part)
        except requests.RequestException as error:
            if (size := partial.stat().st_size) > furthest:
                furthest, pauses = size, iter(PAUSES)
            status = 0 if error.response is None else error.response.status_code
            final = isinstance(error, ValueError) or (400 <= status < 500 and status != 429)
            if final or (pause := next(pauses, None)) is None:
                raise ConnectionError(_cause(url, error, status)) from error
            print(f"{_cause(url, error, status)}; trying again", file=sys.stderr)
            time.sleep(pause)


def _fetch_rest(url: str, partial: Path, part: range | None) -> None:
    have = partial.stat().st_size
    # A range counts the bytes as they are sent, so they must come uncompressed.
    headers = {"Accept-Encoding": "identity"}
    if part:
        if have >= len(part):
            return
        headers["Range"] = f"bytes={part[have]}-{part[-1]}"
    elif have:
        headers["Range"] = f"bytes={have}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            return  # nothing is left; the caller checks the whole
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            if part:
                raise ConnectionError("the server no longer sends parts of a file")
            have = 0  # the server sends the whole file again
        left = response.headers.get("Content-Length", "")
        total, silent = have + int(left) if left.isdecimal() else None, not sys.stderr.isatty()
        with (
            partial.open("ab" if have else "wb") as file,
            tqdm(total=total, initial=have, unit="B", unit_scale=True, disable=silent) as bar,
        ):
            for block in response.iter_content(2**14):
                bar.update(file.write(block))


def _cause(url: str, error: requests.RequestException, status: int) -> str:
    if status:
        return f"the server answered {status}"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate is not trusted"
    if proxy := requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url)):
        kind = "SOCKS proxy" if proxy.lower().startswith("socks") else "proxy"
        return f"no connection through the {kind} {proxy.rpartition('@')[2]}"  # without a password
    if isinstance(error, requests.Timeout) or isinstance(error.__context__, ReadTimeoutError):
        return "the connection stalled"
    dropped = isinstance(error, requests.exceptions.ChunkedEncodingError)
    return "the connection dropped" if dropped else "no connection"
