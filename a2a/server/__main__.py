from a2a.server.cli import main

main()
