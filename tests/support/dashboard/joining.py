"""Using a join link as an agent does."""

from tests.support.peer import API, http, new_address


def join(instance, link):
    token = link.partition("token=")[2]
    headers = {"X-Forwarded-For": new_address()}
    return http.post(f"{instance.url}{API}/join", json={"token": token}, headers=headers)
