from rolegraph._cli import main

main()
