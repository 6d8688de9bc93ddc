"""Find the DAGs' folders of ledgers, which their tasks announce in an XCom."""

import logging
from collections.abc import Callable

from airflow.models.xcom import XComModel
from airflow.providers.common.compat.sdk import XCom
from airflow.sdk import ObjectStoragePath
from airflow.utils.session import create_session
from sqlalchemy import Select, and_, func, select
from sqlalchemy.orm import lazyload

from ebops.monitor.ledgers import FOLDER, Ledgers
from ebops.storage.paths import safe_name
from ebops_airflow.links import LEDGERS_XCOM
from ebops_airflow.ui.folders import Folder, Problem

_log = logging.getLogger(__name__)


def announced_folders(is_wanted: Callable[[str], bool]) -> tuple[list[Folder], list[Problem]]:
    """Those of the wanted DAGs, each once, and the latest first."""
    with create_session() as session:
        xcoms = list(session.scalars(_latest_of_each_task()))
        session.expunge_all()
    wanted = set(filter(is_wanted, {xcom.dag_id for xcom in xcoms}))
    folders, problems = dict[tuple[str, str], Folder](), list[Problem]()
    for xcom in (one for one in xcoms if one.dag_id in wanted):
        try:
            folder = own_folder(xcom.dag_id, XCom.deserialize_value(xcom))
            folders.setdefault((folder.dag_id, folder.id), folder)
        except Exception:  # a custom XCom backend may raise anything
            _log.exception("The XCom %s of %s.%s can't be used", LEDGERS_XCOM, xcom.dag_id, xcom.task_id)
            words = f"The XCom {LEDGERS_XCOM} of {xcom.task_id} can't be read, or names no folder of this DAG."
            problems.append(Problem(xcom.dag_id, words))
    return list(folders.values()), problems


def own_folder(dag_id: str, value: object) -> Folder:
    """Whoever may write one DAG's XComs must not get to another's ledgers through them."""
    if not isinstance(value, str) or (path := ObjectStoragePath(value)).parts[-2:] != (FOLDER, safe_name(dag_id)):
        raise ValueError(f"It doesn't end in {FOLDER}/{safe_name(dag_id)}.")
    return Folder(dag_id, Ledgers(path))


def _latest_of_each_task() -> Select:
    """One pass over the index of keys, and then look-ups by primary key. Of a mapped task, one instance will do."""
    is_ours = XComModel.key == LEDGERS_XCOM
    runs = (
        select(func.max(XComModel.dag_run_id).label("dag_run_id"), XComModel.task_id)
        .where(is_ours)
        .group_by(XComModel.dag_id, XComModel.task_id)
        .subquery()
    )
    instances = (
        select(runs, func.min(XComModel.map_index).label("map_index"))
        .join(XComModel, and_(is_ours, *(getattr(XComModel, column.name) == column for column in runs.c)))
        .group_by(*runs.c)
        .subquery()
    )
    return (
        select(XComModel)
        .join(instances, and_(is_ours, *(getattr(XComModel, column.name) == column for column in instances.c)))
        .options(lazyload(XComModel.dag_run))
        .order_by(XComModel.timestamp.desc())
    )
