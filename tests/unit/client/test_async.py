"""`AsyncClient`."""

import inspect

from a2a_comms import AsyncClient, Client


def test_both_clients_have_the_same_methods_with_the_same_parameters():
    def surface(kind):
        methods = inspect.getmembers(kind, inspect.isfunction)
        return {n: inspect.signature(m).parameters for n, m in methods if not n.startswith("_")}

    assert surface(AsyncClient) == surface(Client)
    assert "send" in surface(Client)
