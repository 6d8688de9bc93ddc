"""What Airflow's provider registry reads."""

from typing import Any


def provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-ebops",
        "name": "ebops",
        "description": "Find and repair shuffled rows, missing labels and scrambled columns in warehouse batches.",
        "extra-links": ["ebops_airflow.links.ReportLink"],
        "asset-uris": [
            {
                "schemes": ["ebops"],
                "handler": None,
                "to_openlineage_converter": "ebops_airflow.lineage.asset_as_dataset",
            }
        ],
    }
