"""Running `a2a-server backup` and `restore`."""

PASSPHRASE = "correct horse battery stäple"


def with_passphrase(instance, *arguments, passphrase=PASSPHRASE):
    return instance.server(*map(str, arguments), "--passphrase-stdin", stdin=passphrase + "\n")


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done
