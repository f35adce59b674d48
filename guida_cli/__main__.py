from guida_cli.cli.main import main

main()
