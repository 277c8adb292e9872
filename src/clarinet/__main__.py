from clarinet.cli import main

main()
