from drtstudy.cli import main

main()
