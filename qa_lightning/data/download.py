"""Downloads that go on from where they stopped: a whole file, or one member of a zip archive."""

import os
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import requests
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import HTTPError, ReadTimeoutError

T = TypeVar("T")


class _AnnouncedRetry(Retry):
    def sleep(self, response: Any = None) -> None:
        cause = f"the server answered {response.status}" if response else "no answer"
        print(f"{cause}; waiting to try again", file=sys.stderr)
        super().sleep(response)


TIMEOUT = (15, 60)  # seconds to connect, and to wait for more bytes
# It pauses for 0, 2, 4 and 8 seconds, or for as long as the server's Retry-After says.
RETRY = _AnnouncedRetry(
    total=4,
    other=0,  # such as a certificate that is not trusted
    backoff_factor=1,
    retry_after_max=300,
    status_forcelist=(429, 500, 502, 503, 504),
    raise_on_status=False,
)
DROPS = 3  # in a row, with no byte gained


class _Dropped(ConnectionError):
    """An answer began and broke off. `RETRY` covers only what happens before that."""


def fetch(url: str, partial: Path, part: range | None = None) -> None:
    """Add to `partial` until it is the whole file, or that `part` of its bytes.

    Raises `ConnectionError` with the cause.
    """
    partial.touch()
    _persist(url, lambda session: _fetch_rest(session, url, partial, part), partial)


class Member(NamedTuple):
    entry: zipfile.ZipInfo
    part: range  # of the archive's bytes

    def fetch(self, url: str, partial: Path) -> None:
        """Makes `partial` an archive of this member alone."""
        fetch(url, partial, self.part)
        os.truncate(partial, len(self.part))  # an earlier run may have got as far as the index
        with partial.open("ab") as file, zipfile.ZipFile(file, "w") as archive:
            self.entry.header_offset = 0
            archive.filelist.append(self.entry)


def find_member(url: str, name: str) -> Member | None:
    """None if the server sends no ranges. Raises `ConnectionError` with the cause."""
    from remotezip import RangeNotSupported, RemoteIOError, RemoteZip, RemoteZipError

    def in_index(session: requests.Session) -> Member | None:
        try:
            with RemoteZip(url, session=session, timeout=TIMEOUT) as archive:
                entry = archive.getinfo(name)
                starts = [each.header_offset for each in archive.infolist()] + [archive.start_dir]
        except RangeNotSupported:
            return None
        except RemoteIOError as error:
            cause: Any = error.__context__  # the error of `requests`
            if getattr(getattr(cause, "response", None), "status_code", 0) in (400, 416, 501):
                return None  # it does not count a range from the end
            raise cause from None
        except HTTPError as error:
            raise _Dropped("the connection dropped") from error
        except (RemoteZipError, zipfile.BadZipFile, KeyError) as error:
            raise ConnectionError("it arrived damaged") from error
        end = min(start for start in starts if start > entry.header_offset)
        return Member(entry, range(entry.header_offset, end))

    return _persist(url, in_index)


def _persist(url: str, ask: Callable[[requests.Session], T], partial: Path | None = None) -> T:
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        furthest = drops = 0
        while True:
            try:
                return ask(session)
            except requests.RequestException as error:
                raise ConnectionError(_cause(url, error)) from error
            except _Dropped as error:
                if partial and (size := partial.stat().st_size) > furthest:
                    furthest, drops = size, 0
                if (drops := drops + 1) == DROPS:
                    raise
                print(f"{error}; trying again", file=sys.stderr)


def _fetch_rest(session: requests.Session, url: str, partial: Path, part: range | None) -> None:
    have = partial.stat().st_size
    # A range counts the bytes as they are sent, so they must come uncompressed.
    headers = {"Accept-Encoding": "identity"}
    if part:
        if have >= len(part):
            return
        headers["Range"] = f"bytes={part[have]}-{part[-1]}"
    elif have:
        headers["Range"] = f"bytes={have}-"
    with session.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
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
            try:
                for block in response.iter_content(2**14):
                    bar.update(file.write(block))
            except requests.RequestException as error:
                stalled = isinstance(error.__context__, ReadTimeoutError)
                raise _Dropped(f"the connection {'stalled' if stalled else 'dropped'}") from error


def _cause(url: str, error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate is not trusted"
    if proxy := requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url)):
        kind = "SOCKS proxy" if proxy.lower().startswith("socks") else "proxy"
        return f"no connection through the {kind} {proxy.rpartition('@')[2]}"  # without a password
    return "no connection"
