import httpx

from tests.support.peer import new_address

PASSWORD = "correct horse battery staple"


class Browser(httpx.Client):
    """Keeps cookies, and sends forms with their CSRF token."""

    def __init__(self, url):
        headers = {"X-Forwarded-For": new_address()}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False)

    def submit(self, path, **fields):
        if "a2a_csrf" not in self.cookies:
            self.get("/sign-in")
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["a2a_csrf"], **fields})

    def sign_in(self, name, password=PASSWORD):
        return self.submit("/sign-in", username=name, password=password)

    @property
    def is_signed_in(self):
        return self.get("/").status_code == 200
