"""Files through the bridge: out of a request, into an answer, and behind a short-lived url."""
