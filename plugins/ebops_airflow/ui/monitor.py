"""The routes of the overview, of a table's page, and of the decisions that are made there."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.configuration import conf
from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import BaseModel

from ebops.errors import InputError, StorageError
from ebops.formats.ledger import Action
from ebops.monitor.decisions import decide, take_back
from ebops_airflow.links import base_path
from ebops_airflow.ui import forgery
from ebops_airflow.ui.announced import announced_folders
from ebops_airflow.ui.folders import Folder, failure, read_table, read_tables
from ebops_airflow.ui.grids import grids_by_need
from ebops_airflow.ui.pages import page
from ebops_airflow.ui.rights import may_decide, may_read, require_decider, require_reader
from ebops_airflow.ui.tables import Table
from ebops_airflow.ui.urls import Urls

router = APIRouter()


class DecisionForm(BaseModel):
    action: Action
    subject: str = ""
    why: str = ""
    back: bool = False
    token: str = ""


@dataclass(frozen=True)
class _Found:
    folder: Folder
    table: Table


def _find(dag_id: str, name: str, folder: str | None = None) -> _Found:
    """With no folder named, the latest that has the table."""
    refusal = HTTPException(404, f"{dag_id} has checked no table {name}.")
    for one in announced_folders(lambda other: other == dag_id)[0]:
        try:
            if folder in (None, one.id) and (table := read_table(one, name)):
                return _Found(one, table)
        except StorageError as error:
            refusal = HTTPException(503, str(error))
    raise refusal


def _require_own_site(request: Request) -> None:
    if forgery.is_from_elsewhere(request.headers, conf.get("api", "base_url", fallback="") or ""):
        raise HTTPException(403, "This request came from another site, so nothing was changed.")


@router.get("/overview")
def overview(user: GetUserDep) -> Response:
    folders, refused = announced_folders(partial(may_read, user))
    tables, unread = read_tables(folders)
    return page("overview", tables=tables, bands=grids_by_need(tables), problems=refused + unread)


@router.get("/tables/{dag_id}", dependencies=[Depends(require_reader)])
def table_page(
    request: Request, user: GetUserDep, found: Annotated[_Found, Depends(_find)], done: str = ""
) -> Response:
    return _page_of(found.table, request, user, done=done)


@router.post(
    "/tables/{dag_id}", dependencies=[Depends(_require_own_site), Depends(require_reader), Depends(require_decider)]
)
def decision(
    request: Request, user: GetUserDep, found: Annotated[_Found, Depends(_find)], form: Annotated[DecisionForm, Form()]
) -> Response:
    table = found.table
    refuse = partial(_page_of, table, request, user, sent=form)
    if not (seen_at := forgery.issued_at(form.token, request.app.state.secret_key, user.get_id(), table.dag_id)):
        # What a forger sent must not come back in a form that is ready to go.
        return refuse(403, "The form is out of date, or not your own. Fill it in again.", sent=None)
    act, who = take_back if form.back else partial(decide, seen_at=seen_at), user.get_name() or user.get_id()
    try:
        made = act(found.folder.ledgers, table.name, form.action, form.subject, who=who, why=form.why)
    except InputError as error:
        return refuse(400, str(error))
    except Exception as error:
        return refuse(503, failure(f"The API server can't write to {found.folder.ledgers.folder}", error))
    return RedirectResponse(f"{Urls(base_path()).table(table.dag_id, table.name, table.folder_id)}&done={made.id}", 303)


def _page_of(
    table: Table,
    request: Request,
    user: Any,
    status: int = 200,
    error: str = "",
    *,
    done: str = "",
    sent: DecisionForm | None = None,
) -> Response:
    secret = request.app.state.secret_key
    token = forgery.token_for(secret, user.get_id(), table.dag_id) if may_decide(user, table.dag_id) else None
    return page("table", status, table=table, token=token, error=error, done=done, sent=sent)
