"""The application that the plugin mounts."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from ebops_airflow.ui import monitor, reports
from ebops_airflow.ui.pages import page

app = FastAPI(openapi_url=None)
app.include_router(monitor.router)
app.include_router(reports.router)


@app.exception_handler(HTTPException)
def refusal(request: Request, error: HTTPException) -> Response:
    return page("refusal", error.status_code, words=error.detail, is_signed_out=error.status_code == 401)


@app.exception_handler(RequestValidationError)
def malformed(request: Request, error: RequestValidationError) -> Response:
    fields = ", ".join(str(one["loc"][-1]) for one in error.errors())
    return refusal(request, HTTPException(400, f"The request lacks a valid {fields}."))
