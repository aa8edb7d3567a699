"""`python -m objrec_ros.cli`."""

from objrec_ros.cli.main import main

main()
