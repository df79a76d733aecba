"""Downloading the Face Research Lab London Set of photographs, from its authors' figshare page."""

import zipfile
from pathlib import Path

import pooch

from lab_common.errors import InputError
from lab_common.notices import working
from lab_common.tables import read_table
from stimuli.faces.labels import LABEL_COLUMNS

RECORD = "https://doi.org/10.6084/m9.figshare.5047666.v5"
IMAGES_URL = "https://ndownloader.figshare.com/files/8541961"
IMAGES_HASH = "md5:236c1c94defbb34a79074b195841cfd6"
LABELS_URL = "https://ndownloader.figshare.com/files/27397184"
CREDIT = f"Face Research Lab London Set, version 5: DeBruine & Jones (2017), CC BY 4.0, {RECORD}"
TERMS = (
    "Cite it, and say that the images were altered. The people shown consented to the use of "
    "their images, original or altered, in laboratory and web studies and to illustrate research."
)
CACHE_VARIABLE = "DECISION_IMAGES_CACHE"


def fetch() -> tuple[Path, Path]:
    """The folder of photographs and the labels table, downloaded once for all studies."""
    cache = pooch.create(pooch.os_cache("decision-images"), "", env=CACHE_VARIABLE).abspath
    pooch.get_logger().setLevel("ERROR")
    try:
        with working("Fetching the London Set (34 MB, once)"):
            unzip = pooch.Unzip(extract_dir="london")
            pooch.retrieve(IMAGES_URL, IMAGES_HASH, "london.zip", cache, unzip)
            pooch.retrieve(LABELS_URL, None, "london_info.csv", cache, downloader=_download_labels)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        cause = "what arrived is not the published file"
        if isinstance(error, OSError):
            cause = f"no connection, or {cache} is not writable"
        raise InputError(
            f"The London Set could not be fetched: {cause}. Try again, or get the neutral front "
            f"images and london_info.csv from {RECORD}, put them in one folder, and pass it as "
            "--faces FOLDER."
        ) from None
    return cache / "london", cache / "london_info.csv"


def _download_labels(url: str, scratch: str, fetcher: pooch.Pooch | None) -> None:
    """Download the labels table, and check that it can be read.

    The table has no known checksum, so this check is what keeps an error page out of the cache.
    """
    pooch.HTTPDownloader()(url, scratch, fetcher)
    read_table(Path(scratch), "face_id", LABEL_COLUMNS)
