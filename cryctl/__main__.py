from cryctl.cli import main

main()
