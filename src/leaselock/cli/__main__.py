from leaselock.cli import main

main()
