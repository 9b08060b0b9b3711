"""What `a2a-server up` starts and looks after: the stores, the HTTPS proxy and their logs."""
