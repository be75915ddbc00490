"""One file of a zip archive on a server, fetched without the others."""

import os
import zipfile
from pathlib import Path
from typing import NamedTuple

from remotezip import RangeNotSupported, RemoteZip, RemoteZipError
from urllib3.exceptions import HTTPError

from qa_lightning.data import download

TRIES = 3


class Member(NamedTuple):
    entry: zipfile.ZipInfo
    part: range  # of the archive's bytes

    def fetch(self, url: str, partial: Path) -> None:
        """Makes `partial` an archive of this member alone.

        The bytes come through `download`, since the library cannot go on after a drop.
        """
        download.fetch(url, partial, self.part)
        os.truncate(partial, len(self.part))  # an earlier run may have got as far as the index
        with partial.open("ab") as file, zipfile.ZipFile(file, "w") as archive:
            self.entry.header_offset = 0
            archive.filelist.append(self.entry)


def find_member(url: str, name: str) -> Member | None:
    """None if the archive's index cannot be read by itself, as from a server without ranges."""
    for _ in range(TRIES):
        try:
            with RemoteZip(url, timeout=download.TIMEOUT) as archive:
                entry = archive.getinfo(name)
                starts = [each.header_offset for each in archive.infolist()] + [archive.start_dir]
        except (RangeNotSupported, KeyError):
            break
        except (RemoteZipError, HTTPError, zipfile.BadZipFile):
            continue
        end = min(start for start in starts if start > entry.header_offset)
        return Member(entry, range(entry.header_offset, end))
    return None
