from aaver.cli import main

main()
