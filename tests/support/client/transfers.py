"""Transports that watch or disturb the transfer of files to and from the real server."""

import httpx


class Watching(httpx.HTTPTransport):
    """Notes each request. `before(request)` runs first, and may raise or return a response."""

    def __init__(self, before=None):
        super().__init__()
        self.requests, self._before = [], before

    def handle_request(self, request):
        self.requests.append(request)
        return (self._before and self._before(request)) or super().handle_request(request)

    @property
    def uploads(self):
        return [each for each in self.requests if each.method == "PUT"]

    @property
    def ranges(self):
        """The `Range` of each download."""
        return [each.headers.get("range") for each in self.requests if is_download(each)]


class Altering(Watching):
    """Passes the bytes of each download through `alter`, a generator of the pieces to deliver."""

    def __init__(self, alter, before=None):
        super().__init__(before)
        self._alter = alter

    def handle_request(self, request):
        response = super().handle_request(request)
        if not (is_download(request) and response.is_success):
            return response
        return httpx.Response(response.status_code, content=self._alter(response.read()))


def breaking_after(count, fault=None):
    """Return a transport whose downloads each break off after so many bytes."""

    def alter(data):
        yield data[:count]
        if len(data) > count:
            raise fault or httpx.ReadError("connection reset")

    return Altering(alter)


def is_download(request):
    return request.method == "GET" and "/files/" in request.url.path
