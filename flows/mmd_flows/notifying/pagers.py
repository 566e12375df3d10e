"""Services that page someone. A recovery must name the key of the page that it resolves."""

from typing import Any
from urllib.parse import quote

import requests
from apprise.plugins.jira import JIRA_API_LOOKUP, NotifyJira
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP, NotifyOpsgenie
from apprise.plugins.splunk import NotifySplunk


def is_pager(service: Any) -> bool:
    # PagerDuty, incident.io, ilert, Squadcast and GoAlert have `dedup`.
    return isinstance(service, NotifyOpsgenie | NotifyJira | NotifySplunk) or hasattr(service, "dedup")


def set_page_key(service: Any, key: str) -> None:
    """Have the next message open or resolve the page `key`, unless the user's URL names a key itself."""
    if isinstance(service, NotifyOpsgenie | NotifyJira):
        service.alias = service.alias or key
    elif isinstance(service, NotifySplunk):
        if service.entity_id == f"{service.app_id}/{service.routing_key}":
            service.entity_id = key
    else:
        # Under "map", Apprise resolves on good news and triggers on bad.
        service.dedup, service.action = service.dedup or key, "map"


def closes_by_alias(service: Any) -> bool:
    return isinstance(service, NotifyOpsgenie | NotifyJira)


def close_by_alias(service: Any, note: str) -> int:
    """Gives the HTTP status. Apprise would close only what the same process had opened."""
    hosts: Any = OPSGENIE_API_LOOKUP if isinstance(service, NotifyOpsgenie) else JIRA_API_LOOKUP
    return requests.post(
        f"{hosts[service.region_name]}/{quote(service.alias, safe='')}/close",
        params={"identifierType": "alias"},
        json={"source": service.app_id, "note": note},
        headers={"Authorization": f"GenieKey {service.apikey}"},
        verify=service.verify_certificate,
        timeout=service.request_timeout,
    ).status_code
