"""Tell our own forms from another site's. The browser sends Airflow's cookie with both, if they share a domain."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from itsdangerous import BadData, URLSafeTimedSerializer

_SALT = "ebops-decision"  # Airflow signs other things with the same key
_VALID_SECONDS = 12 * 3600


def token_for(secret: str, user_id: str, dag_id: str) -> str:
    return URLSafeTimedSerializer(secret, _SALT).dumps([user_id, dag_id])


def issued_at(token: str, secret: str, user_id: str, dag_id: str) -> datetime | None:
    """When the form was drawn, rounded up to a second. None unless it is this user's, for this DAG, and recent."""
    try:
        owner, signed = URLSafeTimedSerializer(secret, _SALT).loads(token, _VALID_SECONDS, return_timestamp=True)
    except BadData:
        return None
    return signed + timedelta(seconds=1) if owner == [user_id, dag_id] else None


def is_from_elsewhere(headers: Mapping[str, str], base_url: str) -> bool:
    """Browsers send Sec-Fetch-Site only over HTTPS and to loopback. A proxy may change Host, but not `base_url`."""
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    if origin := headers.get("origin"):
        return origin.partition("://")[2] not in {headers.get("host"), urlsplit(base_url).netloc} - {""}
    return False
