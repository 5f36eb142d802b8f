from interop.cli.main import main

main()
