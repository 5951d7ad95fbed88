from socialcrawl.cli.main import main

main()
