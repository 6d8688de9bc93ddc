"""Fill the connection `warehouse` with the tables that the example DAGs read, unless it has them already."""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from ebops.storage.warehouses.session import Warehouse
from ebops_airflow.connections import warehouse_for
from ebops_airflow.demo import flights, weather

_SITES = 20


def readings(rows: int) -> Iterator[pd.DataFrame]:
    """Simulated sites, each with 2% of its labels on the wrong rows. `true_a` is what `lab_a` should be."""
    size = rows // _SITES
    for site in range(_SITES):
        rng = np.random.default_rng(site)
        labels = rng.gamma(4 + site, size=(size, 3))
        table = pd.DataFrame({"id": site * size + np.arange(size), "site": site, "true_a": labels[:, 0]})
        table[["sensor_a", "sensor_b", "sensor_c"]] = labels + 0.01 * rng.normal(size=labels.shape)
        moved = rng.choice(size, size // 50, replace=False)
        labels[moved] = labels[np.roll(moved, 1)]
        yield table.assign(lab_a=labels[:, 0], lab_b=labels[:, 1], lab_c=labels[:, 2])


def load(warehouse: Warehouse, name: str, parts: Iterable[pd.DataFrame]) -> None:
    with warehouse.transaction() as session:
        for part in parts if session.column_types(name) is None else ():
            rows = pa.Table.from_pandas(part, preserve_index=False)
            session.create(name, rows.schema)
            session.insert(name, rows)


if __name__ == "__main__":
    load(warehouse_for("warehouse"), "weather", [weather.damaged(weather.true_weather(), 0)])
    load(warehouse_for("warehouse"), "flights", [flights.true_flights()])
    load(warehouse_for("warehouse"), "readings", readings(int(sys.argv[1]) if sys.argv[1:] else 200_000))
