"""`tempfile` would find its folder by writing a file with a random name."""

import tempfile

from ..memory_files import TEMPORARY

tempfile.tempdir = TEMPORARY
