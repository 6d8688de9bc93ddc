"""Paths on a disk or in an object store."""

from upath import UPath
from upath.extensions import ProxyUPath

# Airflow's ObjectStoragePath is of the second kind.
AnyPath = UPath | ProxyUPath
