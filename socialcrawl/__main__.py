from socialcrawl.commands.cli import main

main()
