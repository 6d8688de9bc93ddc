"""Joining people by text, beside Splink: python -m benchmarks.people [case ...]"""

import logging

import numpy as np

from benchmarks.measuring import main, peak_gigabytes, timed
from tests.support.people import COLUMNS, exports, join, people, precision_and_recall


def _exports(rows, reshape=lambda table: table):
    return exports(reshape(people(round(1.2 * rows))))


def _link(ours, theirs):
    join(*_exports(8000))  # compiles the kernels
    result, seconds = timed(join, ours, theirs)
    return _line(seconds, *precision_and_recall(result, ours, theirs))


def _line(seconds, precision, recall):
    return f"{seconds:.1f} s, {peak_gigabytes():.1f} GB, precision {precision:.4f}, recall {recall:.4f}"


def _splink(ours, theirs):
    """Set up as its tutorial does, and told the overlap. Pairs above one half are made one to one, the best first."""
    import splink.comparison_library as compare
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    logging.getLogger("splink").setLevel(logging.ERROR)
    keys = COLUMNS[:4]
    settings = SettingsCreator(
        link_type="link_only",
        probability_two_random_records_match=0.8 / len(theirs),
        comparisons=[
            *(compare.NameComparison(name) for name in ("first_name", "surname", "town")),
            compare.DateOfBirthComparison("born", input_is_string=True),
            compare.ExactMatch("sex"),
        ],
        blocking_rules_to_generate_predictions=[block_on(a, b) for at, a in enumerate(keys) for b in keys[:at]],
    )
    database = DuckDBAPI()
    tables = [
        database.register(table.reset_index(names="unique_id"), dataset_display_name=name)
        for name, table in (("a", ours), ("b", theirs))
    ]
    linker = Linker(tables, settings, log_level=logging.ERROR)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=0)
    for rule in (block_on("first_name", "surname"), block_on("born", "town")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict(threshold_match_probability=0.5).as_pandas_dataframe()
    pairs = pairs.sort_values("match_weight", ascending=False)
    return pairs.drop_duplicates("unique_id_l").drop_duplicates("unique_id_r")


def _peer(ours, theirs):
    pairs, seconds = timed(_splink, ours, theirs)
    right = (pairs["unique_id_l"] == pairs["unique_id_r"]).sum()
    return _line(seconds, right / len(pairs), right / len(ours.index.intersection(theirs.index)))


def ebops_100_000():
    return _link(*_exports(100_000))


def splink_100_000():
    return _peer(*_exports(100_000))


def ebops_million():
    return _link(*_exports(1_000_000))


def splink_million():
    return _peer(*_exports(1_000_000))


def _common_name(table):
    return table.assign(surname=table["surname"].mask(np.arange(len(table)) % 2 == 0, "smith"))


def _distinct_names(table):
    return table.assign(**{name: table[name] + table.index.astype(str) for name in ("first_name", "surname")})


def _long_cells(table):
    return table.assign(town=table["town"].map(lambda town: (f"{town} " * 60)[:300]))


def _addresses(table):
    streets = people(len(table), seed=1)["surname"].to_numpy()
    return table.assign(town=(table.index % 97).astype(str) + " " + streets + " road, " + table["town"])


def awkward_100_000():
    shapes = _common_name, _distinct_names, _long_cells, _addresses
    return "; ".join(f"{shape.__name__[1:]}: {_link(*_exports(100_000, shape))}" for shape in shapes)


def common_name_million():
    return _link(*_exports(1_000_000, _common_name))


def distinct_names_million():
    return _link(*_exports(1_000_000, _distinct_names))


def long_cells_million():
    return _link(*_exports(1_000_000, _long_cells))


def addresses_million():
    return _link(*_exports(1_000_000, _addresses))


if __name__ == "__main__":
    main(
        ebops_100_000,
        splink_100_000,
        awkward_100_000,
        ebops_million,
        splink_million,
        common_name_million,
        distinct_names_million,
        long_cells_million,
        addresses_million,
    )
